// Annotated with NVIDIA's NVTX headers, and launching through the stand-in driver. It knows nothing
// of gpuscope. Its argument names what it does.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstring>

#include "stand_in.hpp"

namespace {

void launch(int count = 1) {
    while (count--) cuLaunchKernel(nullptr, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
}

template <class Work>
void on_another_thread(Work work) {
    pthread_t thread{};
    const auto call = [](void* erased) -> void* {
        return (*static_cast<Work*>(erased))(), nullptr;
    };
    pthread_create(&thread, nullptr, call, &work);
    pthread_join(thread, nullptr);
}

nvtxEventAttributes_t registered(nvtxDomainHandle_t domain, const char* name) {
    nvtxEventAttributes_t event{};
    event.version = NVTX_VERSION;
    event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, name);
    return event;
}

void push(nvtxDomainHandle_t domain, const char* name) {
    const nvtxEventAttributes_t event = registered(domain, name);
    nvtxDomainRangePushEx(domain, &event);
}

void leaf(const char* name) {
    nvtxRangePushA(name);
    nvtxRangePop();
}

template <size_t Count>
uint64_t add_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaEntry_t (&entries)[Count],
                    const char* name = nullptr, uint64_t id = 0, size_t packing = 0) {
    nvtxPayloadSchemaAttr_t schema{};
    schema.fieldMask =
        NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
        NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT;
    if (name) schema.fieldMask |= NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME;
    if (id) schema.fieldMask |= NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID;
    schema.name = name;
    schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
    schema.entries = entries;
    schema.numEntries = Count;
    schema.packAlign = packing;
    schema.schemaId = id;
    return nvtxPayloadSchemaRegister(domain, &schema);
}

nvtxPayloadSchemaEntry_t entry(uint64_t type, uint64_t flags = 0, uint64_t length = 0,
                               const char* name = nullptr) {
    return {flags, type, name, nullptr, length, 0, nullptr, nullptr};
}

void start_and_end() {
    auto* const server = nvtxDomainCreateA("server");
    nvtxRangePushA("accept");
    const nvtxRangeId_t first = nvtxRangeStartA("first");
    const nvtxRangeId_t wide = nvtxRangeStartW(L"d\u00e9j\u00e0");
    nvtxRangePop();
    const nvtxEventAttributes_t event = registered(server, "request");
    static nvtxRangeId_t requests[1000];
    for (nvtxRangeId_t& request : requests) request = nvtxDomainRangeStartEx(server, &event);
    leaf("step");
    usleep(20'000);
    nvtxRangeEnd(first);
    on_another_thread([&] {
        for (const nvtxRangeId_t request : requests) nvtxDomainRangeEnd(server, request);
        nvtxRangeEnd(wide);
    });
    nvtxRangeId_t of_ended_thread = 0;
    on_another_thread([&] { of_ended_thread = nvtxRangeStartA("handed over"); });
    nvtxRangeEnd(of_ended_thread);

    nvtxRangeStartA("never ended");
    for (const nvtxRangeId_t mistake : {first, nvtxRangeId_t{0}, ~nvtxRangeId_t{0}})
        nvtxRangeEnd(mistake);
    usleep(100'000);
}

void work_in_started_ranges() {
    const nvtxRangeId_t outer = nvtxRangeStartA("outer");
    launch(1);
    for (int i = 0; i < 20; ++i) {
        const nvtxRangeId_t inner = nvtxRangeStartA("inner");
        launch(2);
        nvtxRangeEnd(inner);
    }
    nvtxRangePushA("pushed");
    launch(4);
    const nvtxRangeId_t outliving = nvtxRangeStartA("outliving");
    launch(8);
    nvtxRangePop();
    launch(16);
    on_another_thread([&] { nvtxRangeEnd(outer); });
    launch(32);
    nvtxRangeEnd(outliving);
}

void domains() {
    auto* const solver = nvtxDomainCreateA("solver");
    for (int i = 0; i < 500; ++i) {
        nvtxRangePushA("step");
        push(solver, "solve");
        nvtxRangePop();
        launch();
        nvtxDomainRangePop(nvtxDomainCreateA("solver"));
    }
    push(solver, "outer");
    for (int i = 0; i < 1000; ++i) nvtxRangePushA("deep");
    nvtxDomainRangePop(solver);
    for (int i = 0; i < 1000; ++i) nvtxRangePop();
    nvtxDomainRangePop(solver);
    on_another_thread([] { nvtxRangePushA("left by its thread"); });
    leaf("after");
}

void payloads() {
    constexpr uint64_t message = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
    auto* const domain = nvtxDomainCreateA("io");
    const auto range = [&](uint64_t schema, size_t size, const void* data) {
        const nvtxPayloadData_t payload{schema, size, data};
        std::printf("%d\n", nvtxRangePushPayload(domain, &payload, 1));
        nvtxDomainRangePop(domain);
    };
    push(domain, "outer");

    const struct {
        char kind;
        const char* name;
    } pointing{1, "by pointer"};
    const uint64_t with_pointer = add_schema(
        domain,
        {entry(NVTX_PAYLOAD_ENTRY_TYPE_CHAR), entry(NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, message)});
    range(with_pointer, sizeof pointing, &pointing);
    range(with_pointer, sizeof pointing - 1, &pointing);
    range(with_pointer, sizeof pointing, nullptr);
    range(with_pointer + 100, sizeof pointing, &pointing);

    const char packed[] = {1, 2, 2, 2, 2, 'f', 'u', 'l', 'l', '!'};
    range(add_schema(domain,
                     {entry(NVTX_PAYLOAD_ENTRY_TYPE_CHAR), entry(NVTX_PAYLOAD_ENTRY_TYPE_INT32),
                      entry(NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, message, 4)},
                     nullptr, 0, 1),
          sizeof packed, packed);

    auto* const handle = nvtxDomainRegisterStringA(domain, "by handle");
    range(
        add_schema(domain, {entry(NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE, message)}),
        sizeof(void*), &handle);
    range(add_schema(domain, {entry(NVTX_PAYLOAD_ENTRY_TYPE_CHAR)}, "by schema"), 1, packed);
    range(NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF16, sizeof u"\u4e16\u754c", u"\u4e16\u754c");

    const nvtxPayloadData_t started{NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, sizeof "started", "started"};
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &started, 1), nullptr, 0);
    std::printf("%d\n", nvtxRangePopPayload(domain, nullptr, 0));
    leaf("after");
}

/// The calls of NCCL's src/include/nvtx.h, around launches that a real one makes only on a GPU.
void like_nccl() {
    struct parameters {
        uint64_t communicator;
        size_t bytes;
    };
    auto* const nccl = nvtxDomainCreateA("NCCL");
    constexpr uint64_t schema = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 5;
    add_schema(nccl,
               {entry(NVTX_PAYLOAD_ENTRY_TYPE_UINT64),
                entry(NVTX_PAYLOAD_ENTRY_TYPE_SIZE, 0, 0, "Message size [bytes]")},
               nullptr, schema);
    const auto call = [&](const char* function, size_t bytes, int kernels) {
        const parameters values{1, bytes};
        const nvtxPayloadData_t payload{schema, sizeof values, &values};
        nvtxEventAttributes_t event = registered(nccl, function);
        if (bytes) {
            event.payloadType = NVTX_PAYLOAD_TYPE_EXT;
            event.reserved0 = 1;
            event.payload.ullValue = reinterpret_cast<uintptr_t>(&payload);
        }
        nvtxDomainRangePushEx(nccl, &event);
        for (int i = 0; i < kernels; ++i) {
            stand_in::work kernel;
            kernel.name = "ncclDevKernel";
            kernel.end = kernel.start + 1'000'000;
            stand_in::plan(kernel);
            launch();
        }
        nvtxDomainRangePop(nccl);
    };
    for (int i = 0; i < 70; ++i) {
        push(nccl, "ncclCommInitRankConfig");
        nvtxRangePopPayload(nccl, nullptr, 0);
    }
    for (int i = 0; i < 3; ++i) {
        call("ncclAllReduce", 50'000'000, 1);
        call("ncclGroupStart", 0, 0);
        call("ncclSend", 3'000'000, 0);
        call("ncclGroupStart", 0, 0);
        call("ncclRecv", 4'000'000, 0);
        call("ncclGroupEnd", 0, 0);
        call("ncclGroupEnd", 0, 1);
    }
}

void forking() {
    nvtxRangePushA("parent");
    const nvtxRangeId_t started = nvtxRangeStartA("started");
    const pid_t child = fork();
    nvtxRangeEnd(started);
    nvtxRangePop();
    if (child) {
        waitpid(child, nullptr, 0);
    } else {
        nvtxRangeEnd(nvtxRangeStartA("child"));
    }
}

}  // namespace

int main(int, char** argv) {
    const struct {
        const char* name;
        void (*run)();
        bool launches;
    } scenarios[] = {{"start_and_end", start_and_end, false},
                     {"work_in_started_ranges", work_in_started_ranges, true},
                     {"domains", domains, true},
                     {"payloads", payloads, false},
                     {"like_nccl", like_nccl, true},
                     {"forking", forking, false}};
    for (const auto& scenario : scenarios) {
        if (std::strcmp(scenario.name, argv[1]) != 0) continue;
        CUcontext context = nullptr;
        if (scenario.launches && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0))) return 1;
        scenario.run();
        return scenario.launches ? cuCtxSynchronize() : 0;
    }
    return 2;
}
