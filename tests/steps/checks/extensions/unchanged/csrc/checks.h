#pragma once

#define CHECK_CUDA(x) TORCH_CHECK(x.device().is_cuda() && x.type().is_cuda(), #x " must be a CUDA tensor")
