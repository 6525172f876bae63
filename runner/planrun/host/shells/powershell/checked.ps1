# Runs $env:PLANRUN_SCRIPT so that its first failing command ends it, and leaves $env:PLANRUN_PROOF if none does.
# Windows PowerShell 5.1 has no setting that stops on a program's exit code, so a check is put after each statement.
# Only the language and .NET are used here: that is the same in 5.1 and 7, and loads no module.
using namespace System.Management.Automation.Language

if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') {
    'planrun: a policy keeps PowerShell in Constrained Language Mode, where no checks can be put in; use `checked: false`'
    exit 1
}
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$OutputEncoding = [Text.UTF8Encoding]::new($false)
[Console]::OutputEncoding = $OutputEncoding
if ($PSVersionTable.PSVersion -ge '7.2.0') { $PSStyle.OutputRendering = 'PlainText' }
$global:PSNativeCommandUseErrorActionPreference = $false
$global:LASTEXITCODE = 0

# What the checks call. A program or `exit` leaves an [int] in $LASTEXITCODE. One that has been dealt with becomes
# a [long], and that of a poll a [decimal], so the script can still read it.

function Get-PlanrunExitCode { if ($global:LASTEXITCODE -is [int]) { $global:LASTEXITCODE } else { 0 } }

function Approve-PlanrunExitCode { $global:LASTEXITCODE = [long]$global:LASTEXITCODE }

function Approve-PlanrunCondition { if (Get-PlanrunExitCode) { Approve-PlanrunExitCode } }

# A poll may fail, but it must not be the last program that the script ran.
function Approve-PlanrunPoll($line) {
    if (-not (Get-PlanrunExitCode)) { return }
    $global:planrunPollLine = $line
    $global:LASTEXITCODE = [decimal]$global:LASTEXITCODE
}

function Assert-PlanrunExitCode($line, $code = (Get-PlanrunExitCode)) {
    Stop-PlanrunPipeWatch
    if ($code -eq 0) { return }
    Approve-PlanrunExitCode
    $failure = [Exception]::new("line $line of the script failed with exit code $code")
    $failure.Data['PlanrunExitCode'] = $code
    throw $failure
}

# Only the last program of a pipe leaves its code. From 7.4 on, PowerShell can watch the others itself.
function Start-PlanrunPipeWatch {
    $global:planrunErrorBefore = if ($global:Error.Count) { $global:Error[0] }
    $global:PSNativeCommandUseErrorActionPreference = $true
}

function Stop-PlanrunPipeWatch { $global:PSNativeCommandUseErrorActionPreference = $false }

# If the script has turned `Stop` off, PowerShell only records what it saw.
function Assert-PlanrunPipe($line) {
    if ($global:PSNativeCommandUseErrorActionPreference) {
        foreach ($record in @($global:Error)) {
            if ([object]::ReferenceEquals($record, $global:planrunErrorBefore)) { break }
            if ($record -isnot [Management.Automation.ErrorRecord]) { continue }
            if ($record.Exception.GetType().Name -ne 'NativeCommandExitException') { continue }
            Assert-PlanrunExitCode $line $record.Exception.ExitCode
        }
    }
    Assert-PlanrunExitCode $line
}

# How a script is read.

$planrunPrinters = '^(Write-(Host|Output|Warning|Verbose|Debug|Information)|echo|Out-(Host|Null))$'
$planrunBystanders = "$planrunPrinters|^(Start-Sleep|sleep|Pop-Location|popd|Get-Date|Remove-Item)$"

function Get-PlanrunName($variable) { $variable.VariablePath.UserPath -replace '^(global|script|local):' }

function Test-PlanrunRuns($ast) { $ast -and $planrunRunners.Contains($ast) }

function Test-PlanrunReadsStatus($ast) {
    $ast -and $ast.Extent.Text.Contains('?') -and $ast.Find({ $args[0].VariablePath.UserPath -eq '?' }, $true)
}

# The name of the variable that a statement assigns to, if it is that simple.
function Get-PlanrunAssigned($statement) {
    if ($statement -isnot [AssignmentStatementAst]) { return }
    $target = if ($statement.Left -is [ConvertExpressionAst]) { $statement.Left.Child } else { $statement.Left }
    if ($target -is [VariableExpressionAst]) { Get-PlanrunName $target }
}

# Whether code does more with a variable than to set or print it.
function Test-PlanrunUses($ast, $name) {
    if (-not ($ast -and $name -and $ast.Extent.Text -match [regex]::Escape($name))) { return $false }
    :variables foreach ($variable in $ast.FindAll({ $args[0] -is [VariableExpressionAst] }, $true)) {
        if ((Get-PlanrunName $variable) -ne $name) { continue }
        $whole = if ($variable.Parent -is [ConvertExpressionAst]) { $variable.Parent } else { $variable }
        if ($whole.Parent -is [AssignmentStatementAst]) { continue }
        $isAlone = $whole.Parent -is [CommandExpressionAst] -and $whole.Parent.Parent -is [PipelineAst]
        if ($isAlone -and $whole.Parent.Parent.Parent -eq $planrunAst.EndBlock) { continue }
        for ($outer = $variable; $outer -ne $ast.Parent; $outer = $outer.Parent) {
            if ($outer -is [CommandAst] -and $outer.GetCommandName() -match $planrunPrinters) { continue variables }
            $isString = $outer -is [ExpandableStringExpressionAst]
            if ($isString -and $outer.Parent.Parent.Parent -isnot [IfStatementAst]) { continue variables }
        }
        return $true
    }
    $false
}

# Whether a statement goes straight on, runs no program, and has no use for the variables called $names.
function Test-PlanrunBystander($statement, $names) {
    if ($statement -isnot [PipelineAst] -and $statement -isnot [AssignmentStatementAst]) { return $false }
    foreach ($name in $names) { if (Test-PlanrunUses $statement $name) { return $false } }
    -not $statement.Find({ $args[0] -is [CommandAst] -and $args[0].GetCommandName() -notmatch $planrunBystanders }, $true)
}

# What runs after a statement, bystanders aside: another statement, the loop around it, or nothing that is known.
function Get-PlanrunFollower($statement, $names) {
    $block = $statement.Parent
    for ($index = $block.Statements.IndexOf($statement) + 1; $index -lt $block.Statements.Count; $index++) {
        if (-not (Test-PlanrunBystander $block.Statements[$index] $names)) { return $block.Statements[$index] }
    }
    $owner = $block.Parent
    if ($owner -is [LoopStatementAst]) { return $owner }
    $goesOn = $owner -is [IfStatementAst]
    if ($owner -is [TryStatementAst] -and -not $owner.CatchClauses.Count) {
        $goesOn = -not $owner.Finally.Statements.Where({ -not (Test-PlanrunBystander $_ $names) }).Count
    }
    if ($goesOn -and $owner.Parent.Statements) { Get-PlanrunFollower $owner $names }
}

# Whether the statement that follows a program decides on its exit code, or keeps it for that.
function Test-PlanrunJudges($follower) {
    $first = $follower
    if ($follower -is [IfStatementAst]) { $first = $follower.Clauses[0].Item1 }
    elseif ($follower -is [SwitchStatementAst] -or $follower -is [WhileStatementAst]) { $first = $follower.Condition }
    elseif ($follower -isnot [PipelineBaseAst] -and $follower -isnot [ReturnStatementAst]) { return $false }
    if (-not (Test-PlanrunUses $first 'LASTEXITCODE')) { return $false }
    $copy = Get-PlanrunAssigned $follower
    -not $copy -or $copy -like 'env:*' -or (Test-PlanrunUses $planrunAst $copy)
}

# Whether an `if` can end the loop around it: at once, or by a variable that the loop's condition reads.
function Test-PlanrunEndsLoop($if) {
    for ($loop = $if; $loop -isnot [LoopStatementAst]; $loop = $loop.Parent) {
        if ($loop -is [ScriptBlockAst]) { return $false }
    }
    $decided = @($if.FindAll({ $args[0] -is [StatementAst] }, $false))
    if ($decided.Where({ $_ -is [ContinueStatementAst] }).Count) {  # it then decides on what follows it too
        $decided += $if.Parent.Statements.Where({ $_.Extent.StartOffset -gt $if.Extent.StartOffset })
    }
    foreach ($inner in $decided) {
        if ($inner -is [BreakStatementAst] -or $inner -is [ReturnStatementAst]) { return $true }
        if ($inner.Extent.Text -match '^exit(\s+0)?$') { return $true }
        if (Test-PlanrunUses $loop.Condition (Get-PlanrunAssigned $inner)) { return $true }
    }
    $false
}

# Whether a branch of an `if` fails the script. Such a test is one more demand on a program, and excuses nothing.
function Test-PlanrunDemands($if) {
    $statements = @($if.Clauses.Item2.Statements) + @($if.ElseClause.Statements)
    [bool]($statements.Extent.Text -match '^(throw\b|Write-Error\b|exit\s+(?!0$))')
}

# Whether a statement is an `if` on $? with a branch for failure. A bare `if ($?)` is how 5.1 says &&.
function Test-PlanrunHandlesFailure($statement) {
    if ($statement -isnot [IfStatementAst]) { return $false }
    $condition = $statement.Clauses[0].Item1.Extent.Text
    $condition -match '^((-not|!)\s*\$\?|\$\?\s+-eq\s+\$false)$' -or ($condition -eq '$?' -and $statement.ElseClause)
}

# The text to put after a statement whose failure the script deals with, and else nothing.
function Get-PlanrunExcuse($statement) {
    $line, $output = $statement.Extent.StartLineNumber, (Get-PlanrunAssigned $statement)
    $hasFallback = $statement.GetType().Name -eq 'PipelineChainAst' -and $statement.Operator -eq 'OrOr'
    $fallback = if ($hasFallback) { "if (`$?) { Approve-PlanrunExitCode } else { Assert-PlanrunExitCode $line }" }
    if (-not ($output -or $planrunReadsCode)) { return $fallback }
    $follower = Get-PlanrunFollower $statement 'LASTEXITCODE', $output
    if ($follower -is [LoopStatementAst] -and $follower.Extent.StartOffset -lt $statement.Extent.StartOffset) {
        $isPoll = (Test-PlanrunUses $follower.Condition 'LASTEXITCODE') -or (Test-PlanrunUses $follower.Condition $output)
        if ($isPoll) { return "Approve-PlanrunPoll $line" }
        return $fallback
    }
    if ($planrunReadsCode -and (Test-PlanrunJudges (Get-PlanrunFollower $statement 'LASTEXITCODE'))) {
        return 'Approve-PlanrunExitCode'
    }
    if ($follower -is [WhileStatementAst] -and (Test-PlanrunUses $follower.Condition $output)) {
        return "Approve-PlanrunPoll $line"
    }
    if ($follower -is [IfStatementAst] -and (Test-PlanrunUses $follower.Clauses[0].Item1 $output)) {
        if (Test-PlanrunEndsLoop $follower) { return "Approve-PlanrunPoll $line" }
        # Output may be an error page or the report of failed tests. Only its absence tells the `if` of the failure.
        if (-not (Test-PlanrunDemands $follower)) {
            return "if (`${$output}) { Assert-PlanrunExitCode $line } else { Approve-PlanrunExitCode }"
        }
    }
    $fallback
}

# The text to put before and after a statement.
function Get-PlanrunCheck($statement, $next) {
    $unwatched = if (Test-PlanrunReadsStatus $statement) { '' } else { 'Stop-PlanrunPipeWatch; ' }  # it may be inside a pipe
    if (Test-PlanrunReadsStatus $next) { return $unwatched, '' }  # a check would change $?; the next one sees the code
    if ($excuse = Get-PlanrunExcuse $statement) { return $unwatched, "; $excuse" }
    $line = $statement.Extent.StartLineNumber
    $pipeline = if ($statement -is [AssignmentStatementAst]) { $statement.Right } else { $statement }
    $isPipe = $pipeline -is [PipelineAst] -and $pipeline.PipelineElements.Count -gt 1
    if ($isPipe) { return 'Start-PlanrunPipeWatch; ', "; Assert-PlanrunPipe $line" }
    return '', "; Assert-PlanrunExitCode $line"
}

# The conditions of a statement in which a program may fail.
function Get-PlanrunConditions($statement) {
    if (Test-PlanrunHandlesFailure $statement) { return $statement.Clauses[0].Item1 }
    if (Test-PlanrunReadsStatus $statement) { return }  # the code of the statement before it is still unchecked
    $conditions = if ($statement -is [IfStatementAst]) { $statement.Clauses.Item1 }
    elseif ($statement -is [LoopStatementAst] -and $statement -isnot [ForEachStatementAst]) { $statement.Condition }
    $demands = $statement -is [IfStatementAst] -and (Test-PlanrunDemands $statement) -and -not (Test-PlanrunEndsLoop $statement)
    foreach ($condition in $conditions) {
        # In `if (program | Select-String FAULT) { throw }`, a failure must not read as "no fault".
        $feeds = { $args[0] -is [PipelineAst] -and $args[0].PipelineElements.Count -gt 1 -and (Test-PlanrunProgram $args[0].PipelineElements[0]) }
        if ($demands -and $condition.Extent.Text -notmatch '2>\s*\$null' -and $condition.Find($feeds, $false)) { continue }
        if ((Test-PlanrunRuns $condition) -and -not $condition.Extent.Text.Contains('--%')) { $condition }
    }
}

# Where a block runs: 'here', 'elsewhere' in a session that lacks the functions above, or '' if it takes no statement.
function Get-PlanrunSession($block) {
    $session = 'here'
    for ($ast = $block; $ast; $ast = $ast.Parent) {
        if ($ast -is [DataStatementAst]) { return '' }
        if ($ast -is [ExpandableStringExpressionAst]) {
            # The statement around it checks a single program. After a doubled quote, positions are not the file's.
            $programs = @($ast.FindAll({ Test-PlanrunProgram $args[0] }, $true)).Count
            $isAlone = $programs -eq 1 -and $ast.Parent -isnot [CommandAst]
            if (-not $programs -or $isAlone -or $ast.Extent.Text -match '.["\u201c-\u201e]{2}') { return '' }
        }
        if ($ast -isnot [CommandAst]) { continue }
        $isOwnSession = $ast.GetCommandName() -match '^(Start-(Thread)?Job|Invoke-Command|pwsh|powershell)(\.exe)?$'
        if ($isOwnSession -or $ast.CommandElements.ParameterName -contains 'Parallel') { $session = 'elsewhere' }
    }
    $session
}

# Whether a command may be a program, since it is not named as a cmdlet is.
function Test-PlanrunProgram($ast) {
    $ast -is [CommandAst] -and $ast.GetCommandName() -cnotmatch '^([A-Z]\w+-[A-Z]\w+|%|\?|foreach|where|select|sort|echo)$'
}

# Within a statement, a program's code is lost once the next has run. Returns those that need a check of their own,
# each with the texts to put around it.
function Get-PlanrunInnerChecks($statement) {
    if ($statement -isnot [PipelineAst] -and $statement -isnot [AssignmentStatementAst]) { return }
    $programs = @($statement.FindAll({ Test-PlanrunProgram $args[0] }, $true))
    if ($programs.Count -lt 2 -or $statement.Extent.Text -match '--%|\$(args|input)\b') { return }
    $check = "; Assert-PlanrunExitCode $($statement.Extent.StartLineNumber)"
    foreach ($program in $programs) {
        for ($owner = $program; -not $owner.Parent.Statements; $owner = $owner.Parent) { }
        if ($owner -ne $statement) { continue }
        $pipe = $program.Parent
        $index = $pipe.PipelineElements.IndexOf($program)
        if ($index -lt $pipe.PipelineElements.Count - 1) {
            # PowerShell's own watch keeps the bytes in a pipe whole, but a statement in a block turns it off.
            $isWatched = $PSVersionTable.PSVersion -ge '7.4.0' -and $pipe.Parent -isnot [ParenExpressionAst] -and
                -not $pipe.Find({ $args[0] -is [ScriptBlockExpressionAst] }, $false)
            if (-not $isWatched) { , ($program, $(if ($index) { '& { $input | ' } else { '& { ' }), "$check }") }
        } elseif ($pipe.Parent -is [ParenExpressionAst]) {
            , ($pipe, '$(', "$check)")
        }
    }
}

# The script's last command, if it is one program. A function of the script's own is several commands.
function Get-PlanrunLastCommand($ast) {
    $last = @($ast.EndBlock.Statements)[-1]
    if ($last -and $last.GetType().Name -eq 'PipelineChainAst' -and $last.Operator -eq 'AndAnd') { $last = $last.RhsPipeline }
    if ($last -isnot [PipelineAst] -or $last.PipelineElements[0] -isnot [CommandAst]) { return }
    $functions = @($ast.FindAll({ $args[0] -is [FunctionDefinitionAst] }, $true)).Name
    if (-not $functions -or $functions -notcontains $last.PipelineElements[0].GetCommandName()) { $last }
}

# Waits for the clock of file times to tick, so that an earlier command's report is older than the mark.
function Set-PlanrunMark {
    [IO.File]::WriteAllText($env:PLANRUN_MARK, '')
    $before = [IO.File]::GetLastWriteTimeUtc($env:PLANRUN_MARK)
    foreach ($attempt in 1..100) {
        [Threading.Thread]::Sleep(20)
        [IO.File]::WriteAllText($env:PLANRUN_MARK, '.')
        if ([IO.File]::GetLastWriteTimeUtc($env:PLANRUN_MARK) -gt $before) { break }
    }
}

# The script with its checks, each on the line of its statement.
function Add-PlanrunChecks($ast) {
    # The functions above read these two, which spare them most of their searching.
    $planrunReadsCode = $ast.Extent.Text -match 'LASTEXITCODE'
    $planrunRunners = [Collections.Generic.HashSet[object]]::new()  # each command, and all that holds one
    foreach ($node in $ast.FindAll({ $args[0] -is [CommandAst] }, $true)) {
        while ($node -and $planrunRunners.Add($node)) { $node = $node.Parent }
    }
    $insertions = [Collections.Generic.SortedDictionary[int, string]]::new()
    foreach ($block in $ast.FindAll({ $args[0] -is [StatementBlockAst] -or $args[0] -is [NamedBlockAst] }, $true)) {
        $statements = @($block.Statements)
        $session = Get-PlanrunSession $block
        for ($index = 0; $session -eq 'elsewhere' -and $index -lt $statements.Count; $index++) {
            $statement = $statements[$index]
            $isSimple = $statement -is [PipelineAst] -or $statement -is [AssignmentStatementAst]
            if (-not ($isSimple -and $statement.Find({ Test-PlanrunProgram $args[0] }, $false))) { continue }
            if ($statement.Extent.Text -match '--%|LASTEXITCODE|\$\?') { continue }
            if ((Get-PlanrunCheck $statement $statements[$index + 1])[1] -notlike '; Assert-*') { continue }
            $failure = "line $($statement.Extent.StartLineNumber) of the script failed with exit code "
            $insertions[$statement.Extent.StartOffset] += '$global:LASTEXITCODE = 0; '
            $insertions[$statement.Extent.EndOffset] += "; if (`$global:LASTEXITCODE) { throw '$failure' + `$global:LASTEXITCODE };"
        }
        if ($session -ne 'here') { continue }
        if ($block.Parent -is [CatchClauseAst]) {
            $insertions[$block.Extent.StartOffset + 1] += 'Stop-PlanrunPipeWatch; Approve-PlanrunExitCode; '
        }
        for ($index = 0; $index -lt $statements.Count; $index++) {
            $statement = $statements[$index]
            foreach ($condition in Get-PlanrunConditions $statement) {
                $insertions[$condition.Extent.StartOffset] += '$([bool]('
                $insertions[$condition.Extent.EndOffset] += '); Approve-PlanrunCondition)'
            }
            $previous = if ($index) { $statements[$index - 1] }
            if (-not ((Test-PlanrunRuns $statement) -or (Test-PlanrunRuns $previous))) { continue }
            $before, $after = Get-PlanrunCheck $statement $statements[$index + 1]
            if ($before) { $insertions[$statement.Extent.StartOffset] += $before }
            if ($after -like '; Assert-*') {
                foreach ($inner in Get-PlanrunInnerChecks $statement) {
                    $insertions[$inner[0].Extent.StartOffset] += $inner[1]
                    $insertions[$inner[0].Extent.EndOffset] += $inner[2]
                }
            }
            if ($after -and $statement.Extent.Text.Contains('--%')) { $after = "`n$after" }  # it takes the rest of its line
            # A statement that ends in a block, such as `if`, needs no separator before the next.
            if ($after) { $insertions[$statement.Extent.EndOffset] += "$after;" }
        }
    }
    if ($env:PLANRUN_MARK -and ($last = Get-PlanrunLastCommand $ast)) {
        $insertions[$last.Extent.StartOffset] += if ($last.Parent -is [NamedBlockAst]) { 'Set-PlanrunMark; ' } else { 'Set-PlanrunMark && ' }
    }
    $text, $result, $done = $ast.Extent.StartScriptPosition.GetFullScript(), [Text.StringBuilder]::new(), 0
    foreach ($insertion in $insertions.GetEnumerator()) {
        $null = $result.Append($text, $done, $insertion.Key - $done).Append($insertion.Value)
        $done = $insertion.Key
    }
    $result.Append($text.Substring($done)).ToString()
}

# The run.

function Write-PlanrunError($text) { [Console]::Error.WriteLine("planrun: $text") }

# For a script that is not run at all, which no `xfail` excuses.
function Stop-PlanrunBroken($text) {
    Write-PlanrunError $text
    [IO.File]::WriteAllText($env:PLANRUN_RECORD, "broken 1 $text")
    exit 1
}

$planrunProof, $planrunProblems = $env:PLANRUN_PROOF, $null
$planrunAst = [Parser]::ParseFile($env:PLANRUN_SCRIPT, [ref]$null, [ref]$planrunProblems)
foreach ($problem in $planrunProblems) {
    Stop-PlanrunBroken "line $($problem.Extent.StartLineNumber) of the script: $($problem.Message)"
}
if ($PSVersionTable.PSVersion.Major -ge 6 -and $PSVersionTable.PSVersion -lt '7.3.0') {
    foreach ($value in [Environment]::GetEnvironmentVariables().GetEnumerator()) {
        if ($value.Key -like 'PLANRUN_VALUE_*' -and $value.Value -match '^$|"|\s.*\\$') {
            Stop-PlanrunBroken 'before 7.3, pwsh would change a value on its way to a program; put it in `env`'
        }
    }
}
$planrunChecked = [IO.Path]::ChangeExtension($env:PLANRUN_SCRIPT, 'checked.ps1')
[IO.File]::WriteAllText($planrunChecked, (Add-PlanrunChecks $planrunAst), [Text.UTF8Encoding]::new($true))

try {
    & $planrunChecked | Out-Default  # or `exit` would lose a table that is still being laid out
} catch {
    $code = $_.Exception.Data['PlanrunExitCode']
    if ($code) {
        Write-PlanrunError $_.Exception.Message
    } else {
        $where = $_.InvocationInfo
        $file = if ($where.ScriptName -eq $planrunChecked) { 'the script' } else { $where.ScriptName }
        Write-PlanrunError "line $($where.ScriptLineNumber) of ${file}: $_"
        if ($_.FullyQualifiedErrorId -like 'NativeCommandError*') {
            Write-PlanrunError ('that is only what a program wrote to stderr. Before PowerShell 7.2 it is an error when ' +
                "redirected with 2>; drop the redirection, or set `$ErrorActionPreference = 'Continue' around it")
        }
        $code = if ($_.Exception.GetType().Name -eq 'NativeCommandExitException') { $_.Exception.ExitCode } else { 1 }
        if ($_.Exception -is [Management.Automation.CommandNotFoundException]) { $code = 127 }  # as in bash
    }
    exit $code
}
if ($planrunAst.Extent.Text -match 'Job\b') {
    foreach ($job in @(Get-Job).Where({ $_.State -eq 'Failed' })) {
        Write-PlanrunError "the job $($job.Name) failed; if it may, remove it with Remove-Job"
        exit 1
    }
}
if ($global:LASTEXITCODE -is [decimal]) {
    Write-PlanrunError "line $planrunPollLine of the script still failed at its last try, with exit code $LASTEXITCODE"
    exit $LASTEXITCODE
}
$code = Get-PlanrunExitCode
if ($code -eq 0) { [IO.File]::WriteAllText($planrunProof, '') }
exit $code
