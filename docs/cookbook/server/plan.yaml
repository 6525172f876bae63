# yaml-language-server: $schema=../../../schemas/plan.schema.json
name: server

vars:
  port: 8731

let:
  url: http://127.0.0.1:${{ vars.port }}

setup:
  - id: sanity
    include: planrun:parts/setup.yaml

checks:
  - id: server
    run: [python, server.py, "${{ vars.port }}"]
    background:
      ready: {url: "${{ vars.url }}/health"}
    timeout: 2m

  - id: answer
    needs: [server]
    env: {URL: "${{ vars.url }}/sum/100"}
    python: |
      import os, urllib.request
      direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
      answer = direct.open(os.environ["URL"]).read()
      assert answer == b"5050", answer
