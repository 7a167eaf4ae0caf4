# This workflow has never been run. To switch it on, add `push:` and `pull_request:` under `on`.
name: Test

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      # The real clients run in namespaces and a control group of their own, which takes root.
      - run: sudo env "PATH=$PATH" sh -c 'git config --global --add safe.directory "*" && .ci/run'

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.12"
          activate-environment: true
      - run: uv sync --frozen
      - run: pytest tests/core/wire tests/core/read
      - name: A command reaches a provider through the proxy
        run: |
          request='import http.client as h, os, ssl, urllib.parse as p, base64
          url = p.urlsplit(os.environ["HTTPS_PROXY"])
          login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
          c = h.HTTPSConnection(url.hostname, url.port, context=ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"]))
          c.set_tunnel("api.anthropic.com", 443, {"Proxy-Authorization": "Basic " + login})
          c.request("GET", "/")
          assert c.getresponse().status < 500'
          headroom run -- python -c "$request"
          headroom status
          headroom doctor
          headroom stop
      - name: launchd holds the port and restarts the proxy
        if: runner.os == 'macOS'
        run: |
          headroom install --yes | grep "have launchd start"
          kill "$(cat ~/Library/Application\ Support/headroom/proxy/lock)"
          sleep 15
          headroom doctor
          headroom uninstall
          test ! -e ~/Library/LaunchAgents/local.headroom.proxy.plist
      - name: install refuses
        if: runner.os == 'Windows'
        run: (headroom install --yes 2>&1 || true) | grep "nothing would start the proxy"
