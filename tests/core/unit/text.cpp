#include <doctest/doctest.h>

#include <gpuscope/detail/output/text/page.hpp>
#include <gpuscope/detail/report/short_names.hpp>
#include <gpuscope/rows.hpp>
#include <ostream>

using namespace gpuscope::detail;
using gpuscope::text;

namespace {

std::string shortened(std::initializer_list<text> names, size_t width = 42) {
    arena memory;
    growing_list<gpuscope::launch_row> all;
    for (const text name : names) memory.append(all).name = name;
    short_names namer(memory, all, width);
    growing_list<text> shown;
    for (const text name : names) {
        memory.append(shown, namer.of(name));
        CHECK(width_of(shown.back()) <= width);
    }
    return std::string(memory.join(shown, " | "));
}

}  // namespace

TEST_CASE("short names drop what says nothing") {
    CHECK(
        shortened(
            {"void lib::(anonymous namespace)::spmv<std::complex<double> >(int, void (*)(int))"}) ==
        "spmv<complex<double>>");
    CHECK(shortened({"plain_c_name", "f(int)", "(unnamed)", ")>(<"}) ==
          "plain_c_name | f | (unnamed) | )>(<");
}

TEST_CASE("short names keep different kernels apart") {
    CHECK(shortened({"f(int)", "f(float)"}) == "f(int) | f(float)");
    CHECK(shortened({"a::f(int)", "b::f(int)"}) == "a::f | b::f");
    CHECK(shortened({"f(int)", "f(int)"}) == "f | f");
    CHECK(shortened({"abcdefgh1stuvwxyz", "abcdefgh2stuvwxyz"}, 14) ==
          "abcd..stuvwxyz | abc..uvwxyz #2");
    CHECK(shortened({"void at::each<4, at::BinaryFunctor<float, at::Mul<float> >, at::Array<char*, "
                     "3> >(int)",
                     "void at::each<4, at::BinaryFunctor<float, at::Div<float> >, at::Array<char*, "
                     "3> >(int)"}) == "each<Mul> | each<Div>");
}

TEST_CASE("a name is cut by words, and keeps those that tell it from others") {
    arena memory;
    text others[] = {"encoder.layer.attention.query.weight",
                     "encoder.layer.attention.value.weight"};
    CHECK(cut_name(memory, others[1], 24, {others, 2}).view() == "encoder..value.weight");
    CHECK(cut_name(memory, others[1], 24).view() == "encoder.layer..weight");
    CHECK(cut_name(memory, "## forward ##", 9).view() == "forward");
    CHECK(cut_name(memory, "WaitForTheNextBatch", 16).view() == "WaitFor..Batch");
    CHECK(cut_name(memory, "世界世界世界世界", 11).view() == "世..界世界");
}

TEST_CASE("units round to three digits") {
    std::string unused;
    page out(unused);
    CHECK(out.duration(999).view() == "999 ns");
    CHECK(out.duration(999'499).view() == "999 us");
    CHECK(out.duration(999'500).view() == "1.00 ms");
    CHECK(out.duration(9'996'000).view() == "10.0 ms");
    CHECK(out.duration(7200 * second).view() == "7200 s");
    CHECK(out.duration({}).view() == "n/a");
    CHECK(out.bytes(9'600'000'000).view() == "9.60 GB");
    CHECK(out.share(1, 1000).view() == "<1%");
    CHECK(out.share(1, 0).view() == "n/a");
    CHECK(out.rate(5, 0, "B/s").view() == "n/a");
}

TEST_CASE("eliding counts columns and never splits a character") {
    arena memory;
    CHECK(elide(memory, "世界世界世界世界", 11).view() == "世..界世界");
    CHECK(elide(memory, "éééééééééé", 7).view() == "éé..ééé");
}
