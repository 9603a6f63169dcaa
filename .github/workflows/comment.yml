# Keeps one comment on the pull request up to date. It is a workflow of its own because a fork's run may not write:
# this one may, so it checks out nothing and treats the plans as text.
name: Comment

on:
  workflow_run:
    workflows: [Plan]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: plan-*
          path: plans
          merge-multiple: true
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post the plans
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
        run: |
          export MARK='<!-- inferform plan -->'
          # By commit, so that a run which ends late does not overwrite a newer plan.
          pulls=$(gh api --paginate "repos/$GITHUB_REPOSITORY/pulls" | jq '.[] | select(.head.sha == env.COMMIT) | .number')
          {
            echo "$MARK"
            for plan in plans/*.md; do cat "$plan"; echo; done
          } | jq -Rs '{body: .[:65536]}' >comment.json
          for pull in $pulls; do
            comments="repos/$GITHUB_REPOSITORY/issues/$pull/comments"
            id=$(gh api --paginate "$comments" |
              jq -s 'first(.[][] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id)')
            if [ -n "$id" ]; then
              gh api --silent --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$id" --input comment.json
            else
              gh api --silent --method POST "$comments" --input comment.json
            fi
          done
