// The little language of level_zero_program: commands that end in ";", some with a { block }.
#pragma once

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

struct statement {
    std::vector<std::string> words;
    std::vector<statement> block;

    const std::string& operator[](size_t index) const { return words.at(index); }
    long long number(size_t index) const { return std::atoll(words.at(index).c_str()); }

    bool has(const char* word) const {
        for (const std::string& each : words) {
            if (each == word) return true;
        }
        return false;
    }

    /// What follows `prefix`, as in "signal=done"; empty without it.
    std::string option(const std::string& prefix) const {
        for (const std::string& each : words) {
            if (each.compare(0, prefix.size(), prefix) == 0) return each.substr(prefix.size());
        }
        return {};
    }
};

/// Every word and mark is set off by spaces.
inline std::vector<statement> read_block() {
    std::vector<statement> block;
    statement next;
    for (std::string word; std::cin >> word && word != "}";) {
        if (word == "{") next.block = read_block();
        if (word != "{" && word != ";") {
            next.words.push_back(word);
        } else if (!next.words.empty()) {
            block.push_back(next);
            next = {};
        }
    }
    if (!next.words.empty()) block.push_back(next);
    return block;
}
