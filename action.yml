name: davit
description: Plans, deploys or tears down a Kubernetes release or a whole environment, and keeps the plan in a pull request's comment.
branding: { icon: anchor, color: blue }

inputs:
  command:
    description: plan, deploy or teardown.
    required: true
  kubeconfig:
    description: The content of a kubeconfig, from a secret. Without it, davit uses the job's KUBECONFIG or ~/.kube/config.
  namespace:
    description: The release's namespace. Not with env.
  context:
    description: A context of the kubeconfig. Not with env.
  filenames:
    description: Manifests, templates, folders, charts and kustomizations, one a line. Not with env. A teardown ignores them.
  env:
    description: An environment of davit.yaml, in place of namespace, context and filenames.
  project:
    description: With env, the project file. By default, davit.yaml in the working directory or a folder above it.
  release:
    description: The release's name. With env, only these releases, one a line. * leaves the choice to davit.
    default: '*'
  cluster:
    description: With env, only these clusters, one a line. * is all of them.
    default: '*'
  selector:
    description: The labels that every object must have, as k=v,k2=v2. * is any.
    default: '*'
  bindings:
    description: Values for templates and charts, one a line. Each is k=v,k2=v2, a JSON object, or @FILE.
  current-sha:
    description: The value of current_sha in templates.
    default: ${{ github.sha }}
  args:
    description: Any other flags of the command. Quotes work as in a shell, but nothing is expanded.
  working-directory:
    description: The folder that paths are relative to.
    default: .
  comment:
    description: Whether a plan is kept in a comment on the pull request.
    default: 'true'
  comment-key:
    description: Gives this step a comment of its own, where several steps plan the same release or environment.
  github-token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  status:
    description: succeeded, failed or timed-out.
    value: ${{ steps.davit.outputs.status }}
  exit-code:
    description: The exit code of davit.
    value: ${{ steps.davit.outputs.exit-code }}
  has-changes:
    description: true or false after a plan that succeeded, and otherwise empty.
    value: ${{ steps.davit.outputs.has-changes }}
  revision:
    description: The number of the revision that a single release's deploy has stored, if it has stored one.
    value: ${{ steps.davit.outputs.revision }}
  result-file:
    description: The path of a file with the whole result, as --output json prints it.
    value: ${{ steps.davit.outputs.result-file }}
  comment-url:
    description: The address of the comment, if it was written.
    value: ${{ steps.davit.outputs.comment-url }}

runs:
  using: composite
  steps:
    - name: Note the job's own Node
      id: job
      shell: bash
      run: |
        if command -v node >/dev/null; then
          node -p '"node-folder=" + require("path").dirname(process.execPath)' >> "$GITHUB_OUTPUT"
        fi

    - uses: actions/setup-node@v7
      with: { node-version: 26, package-manager-cache: false }

    # A job that uses the action twice builds it once.
    - name: Build davit
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        if [[ ! -f dist/built-by-action ]]; then
          npm ci --include=dev --ignore-scripts --no-audit --no-fund
          npm run --silent build
          touch dist/built-by-action
        fi

    # Inputs reach the script only as variables. With exec, a cancelled job's signal reaches it too.
    - name: Run davit
      id: davit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec node "$GITHUB_ACTION_PATH/lib/action/main.ts"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_CONTEXT: ${{ inputs.context }}
        INPUT_FILENAMES: ${{ inputs.filenames }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_SELECTOR: ${{ inputs.selector }}
        INPUT_BINDINGS: ${{ inputs.bindings }}
        INPUT_CURRENT_SHA: ${{ inputs.current-sha }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}

    # setup-node has put Node 26 first on the PATH of all later steps. A system folder such as /usr/bin is not moved
    # back in front of it, because that would also hide the Go or Python that the job has set up.
    - name: Restore the Node that the job had set up
      if: ${{ always() && startsWith(steps.job.outputs.node-folder, runner.tool_cache) }}
      shell: bash
      run: printf '%s\n' "$NODE_FOLDER" >> "$GITHUB_PATH"
      env:
        NODE_FOLDER: ${{ steps.job.outputs.node-folder }}
