#!/bin/bash
# Serve a small model in the sandbox from the `local` stack, and ask it a question.
export SANDBOX_STARTED=$EPOCHSECONDS
"$(dirname "$0")/up.sh" || exit
. "$(dirname "$0")/common.sh"
port=${SANDBOX_DEMO_PORT:-18000} project=$STATE/demo namespace=demo
# The forwarder of an earlier demo.
if pid=$(live_pid demo); then kill -- "-$pid"; sleep 1; fi
[ -z "$(ss -Hltn "sport = $port")" ] || die "port $port is in use. Set SANDBOX_DEMO_PORT."

# A copy, because Pulumi writes a salt into the stack file, and the lock is true of this one registry only.
mkdir -p "$project/stacks"; cd "$project"
# With no runtime options, every Python host takes the checkout's interpreter from PULUMI_PYTHON_CMD.
printf '%s\n' 'name: llm' 'runtime: python' 'main: stacks/' 'stackConfigDir: stacks' >Pulumi.yaml
cp "$HERE"/../stacks/{__main__.py,defaults.yaml} stacks
sed "s/localhost:15000/$REG/" "$HERE/../stacks/Pulumi.local.yaml" >stacks/Pulumi.local.yaml
"$HERE/volume.sh" $namespace

say "inferform lock"
inferform lock --stack local
say "pulumi up: the nodes pull the image, vLLM loads the model, and the gate asks it questions"
pulumi stack select --create local
pulumi up --yes --skip-preview

setsid "$HERE/forward.sh" $namespace chat 8000 "$port" </dev/null >"$STATE/log/demo.log" 2>&1 &
read -ra stat <"/proc/$!/stat"
echo "$! ${stat[21]} $(</proc/sys/kernel/random/boot_id)" >"$STATE/demo.pid"
url=http://127.0.0.1:$port/v1
say "asking through the stable Service"
NO_PROXY=127.0.0.1 no_proxy=127.0.0.1 python "$HERE/ask.py" "$url" "What is the capital of France?"
cat <<E2

The OpenAI API is at $url ($((EPOCHSECONDS - SANDBOX_STARTED)) s in all).
  Ask again:    .venv/bin/python sandbox/ask.py $url "Why is the sky blue?"
  Roll out:     edit stacks/Pulumi.local.yaml, then make demo
  Look around:  . sandbox/env.sh; cd $project; inferform status --stack local
  Stop:         make sandbox-down
E2
