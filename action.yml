name: upfix
description: Find the upstream security fixes that a fork or vendored copy lacks, and upload them to code scanning.

inputs:
  path:
    description: The folder to scan.
    default: .
  upstreams:
    description: Upstreams besides those in upfix.toml, one a line, each URL, PATH or URL=PATH.
    default: ""
  min-cvss:
    description: A fix that scores lower does not fail the job. It is still uploaded.
    default: "0"
  upload:
    description: Whether to upload the findings to code scanning, which needs the permission to write security events.
    default: "true"
  category:
    description: Tells several scans of one repository apart.
    default: upfix

outputs:
  sarif-file:
    description: The path of the SARIF report.
    value: ${{ steps.scan.outputs.sarif-file }}

# Values reach a script only through `env`, so that none is ever read as shell code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install upfix
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # With -I, a file in the scanned checkout cannot stand in for a module.
        "$PYTHON" -I -m venv "$RUNNER_TEMP/upfix"
        "$RUNNER_TEMP/upfix/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    # A fork's pull request can read the cache, and upstreams that are not in upfix.toml may be private.
    - id: restore
      if: inputs.upstreams == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/upfix-store
        key: upfix-${{ inputs.category }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: upfix-${{ inputs.category }}-

    - id: scan
      name: Scan
      shell: bash
      env:
        TREE: ${{ inputs.path }}
        UPSTREAMS: ${{ inputs.upstreams }}
        MIN_CVSS: ${{ inputs.min-cvss }}
      run: |
        # The runner must not take an advisory's text or a file's name for a command of its own.
        exec 2>&1
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT

        results=$(mktemp -d "$RUNNER_TEMP/upfix-results.XXXXXX")
        export UPFIX_HOME="$RUNNER_TEMP/upfix-store"
        if [ -n "$UPSTREAMS" ]; then
          UPFIX_HOME="$results/store"
        fi
        scan=("$RUNNER_TEMP/upfix/bin/upfix" scan)
        while read -r upstream; do
          if [ -n "$upstream" ]; then
            scan+=("--upstream=$upstream")
          fi
        done <<< "$UPSTREAMS"

        # Status 1 means findings: they fail the job in the last step, after the upload. Any other fails it here.
        "${scan[@]}" --format=sarif -- "$TREE" > "$results/upfix.sarif" || test $? = 1
        status=0
        "${scan[@]}" --offline "--min-cvss=$MIN_CVSS" -- "$TREE" || status=$?
        test "$status" -le 1
        echo "sarif-file=$results/upfix.sarif" >> "$GITHUB_OUTPUT"
        echo "status=$status" >> "$GITHUB_OUTPUT"

    - if: inputs.upstreams == ''
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/upfix-store
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - if: inputs.upload == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.scan.outputs.sarif-file }}
        category: ${{ inputs.category }}

    - name: Fail if anything is left to do
      shell: bash
      env:
        STATUS: ${{ steps.scan.outputs.status }}
      run: |
        if [ "$STATUS" != 0 ]; then
          echo "::error::A fix is lacking, or a file was not checked: see the report above."
          exit 1
        fi
