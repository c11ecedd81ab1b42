// A program that knows nothing of gpuscope, and uses each plugin that it is given twice.
#include <dlfcn.h>

int main(int argc, char** argv) {
    for (int i = 0; i < 2 * (argc - 1); ++i) {
        void* const plugin = dlopen(argv[1 + i % (argc - 1)], RTLD_NOW | RTLD_LOCAL);
        reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_work"))();
        dlclose(plugin);
    }
}
