#!/bin/bash
# kernels.sh PREFIX WORK: compile the AVX2 CPU kernels of vLLM's sdist against PREFIX's torch, into WORK/_C.abi3.so.
set -euo pipefail
P=$1; mkdir -p "$2"; cd "$2"
"$P/bin/python" "$(dirname "$0")/fetch_sdist.py" vllm 0.29.0 c03feb07943ecae9e69e7dc424d7c5569ecf8d1292513aef2a4de67af381cd97 sdist.tar.gz
tar xzf sdist.tar.gz --strip-components=1 vllm-0.29.0/csrc
(cd csrc/cpu && "$P/bin/python" generate_cpu_attn_dispatch.py >/dev/null)
# The one edit: leave the oneDNN operators unregistered, so vLLM falls back to torch's linear.
sed -i 's/^#if defined(__AVX512F__) || defined(__AVX2__) ||  *\\$/#if defined(__AVX512F__) || \\/' csrc/cpu/torch_bindings.cpp
flags=(-std=c++20 -O1 -DNDEBUG -fPIC -fopenmp -mf16c -mavx2 -w -DVLLM_CPU_EXTENSION -DPy_LIMITED_API=3 -DTORCH_EXTENSION_NAME=_C
  -Icsrc -idirafter "$P/include" -isystem "$P/include/torch/csrc/api/include" -isystem "$P/include/python3.12")
echo '#include <torch/all.h>' >pch.h; g++ "${flags[@]}" -x c++-header pch.h
printf 'csrc/%s.cpp\n' cpu/{mamba_cpu,cpu_attn,activation,torch_bindings,sgl-kernels/fla,cpu_fused_moe,utils,spec_decode_utils} \
  cpu/{layernorm,mla_decode,pos_encoding} moe/dynamic_4bit_int_moe_cpu |
  xargs -n1 -P"$(nproc)" g++ "${flags[@]}" -include pch.h -c
# shellcheck disable=SC2016  # $ORIGIN is the loader's.
g++ -shared -s -o _C.abi3.so ./*.o -fopenmp -L"$P/lib" -lnuma -ltorch -ltorch_cpu -lc10 -Wl,-rpath,'$ORIGIN/../../..'
