"""How many faults the kernel checks catch with their defaults, beside a plain `assert_close` test. Linux only."""
