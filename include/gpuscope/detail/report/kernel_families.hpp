// Sums kernels by what their names say that they do.
#pragma once

#include "../../rows.hpp"
#include "../base/wrapped_names.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A line for each family: its name, and the parts of names that give it away, in lower case. The
/// first line that matches decides, so a convolution by matrix product is a convolution.
inline constexpr char kernel_families[] =
    "attention: flash fmha attention attn sdpa\n"
    "convolution: convol conv1d conv2d conv3d _conv_ conv_depthwise fprop dgrad wgrad winograd "
    "scudnn hcudnn 884cudnn 1688cudnn implicit_gemm im2col col2im nchwtonhwc nhwctonchw\n"
    "normalisation: batch_norm batchnorm layer_norm layernorm rms_norm rmsnorm group_norm "
    "groupnorm instance_norm bn_fw bn_bw rowwisemoments gammabeta\n"
    "matrix product: gemm gemv matmul nvjet cijk_ splitkreduce triton_tem_\n"
    "softmax: softmax\n"
    "pooling: max_pool avg_pool average_pool maxpool avgpool pooling\n"
    "embedding: embedding\n"
    "Fourier transform: fft\n"
    "optimiser: adam sgd lambstage\n"
    "sort and scan: sort scan\n"
    "reduction: reduce triton_red_ triton_per_\n"
    "indexing: index_ indexselect gather scatter catarray permute transpose\n"
    "elementwise: elementwise multi_tensor_apply triton_poi_ pointwise transform_kernel";

/// "other" if its name gives nothing away.
GPUSCOPE_COLD inline text family_of(arena& memory, text kernel) {
    if (is_collective(kernel)) return "communication";
    const recognised_name known = recognise_kernel(memory, kernel);
    std::string words;
    format_to(words, "{} {}", {known.entry_point, known.parts.function});
    for (char& c : words) c = lower_case(c);
    text families = kernel_families;
    for (text line; !(line = next_field(families, "\n")).empty();) {
        const text family = next_field(line, ":");
        if (contains_one_of(string_view(words), slice(line, 1))) return family;
    }
    return "other";
}

struct family_total {
    text name;
    /// Rows of the table of kernels.
    i64 kernel_count = 0;
    i64 ns = 0;
};

inline int by_time_with_other_last(const family_total& a, const family_total& b) {
    return larger_first(a.name == "other" ? -1 : a.ns, b.name == "other" ? -1 : b.ns);
}

/// `kernels` are by falling time, and so is the result.
GPUSCOPE_COLD inline list<family_total> sum_families(arena& memory, list<kernel_row> kernels) {
    constexpr size_t most_judged = 1000;
    growing_list<family_total> totals;
    for (size_t i = 0; i < kernels.size(); ++i) {
        arena scratch;
        const text name = i < most_judged ? family_of(scratch, kernels[i].name) : text("other");
        size_t place = 0;
        while (place < totals.size() && totals[place].name != name) ++place;
        if (place == totals.size()) memory.append(totals).name = name;
        ++totals.items[place].kernel_count;
        totals.items[place].ns += kernels[i].total_ns.or_zero();
    }
    sort_rows<by_time_with_other_last>(totals);
    return totals;
}

GPUSCOPE_END_DETAIL
