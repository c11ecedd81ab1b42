// A line of cuda_program's input: a verb and tab-separated `key=value` fields.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <map>
#include <sstream>
#include <string>

struct command {
    std::string verb;
    std::map<std::string, std::string> fields;

    std::string text(const char* key) const { return fields.count(key) ? fields.at(key) : ""; }

    template <class T>
    T get(const char* key, T fallback) const {
        return fields.count(key) ? static_cast<T>(std::stoll(fields.at(key))) : fallback;
    }

    cudaStream_t stream() const {
        return reinterpret_cast<cudaStream_t>(get<std::uintptr_t>("stream", 0) * 16);
    }
};

inline command parse(const std::string& line) {
    command parsed;
    std::istringstream fields(line);
    std::getline(fields, parsed.verb, '\t');
    for (std::string field; std::getline(fields, field, '\t');) {
        parsed.fields[field.substr(0, field.find('='))] = field.substr(field.find('=') + 1);
    }
    return parsed;
}
