/* The names of kernels. They are static functions, which only the program's own symbol table names. */
#include "internal.hpp"

#include <elf.h>
#include <link.h>

extern "C" {
#include "base/file.h"
}

using namespace emulator;

#if CUDART_VERSION >= 12030

/* How far the program lies from the addresses in its symbol table. */
static uintptr_t load_offset(const void *kernel)
{
    Dl_info info = {};
    link_map *map = nullptr;
    require(dladdr1(kernel, &info, reinterpret_cast<void **>(&map), RTLD_DL_LINKMAP));
    return map->l_addr;
}

template <typename T> static const T *in_program(size_t offset)
{
    static buffer program;
    error err;
    require(program.data || file_read("/proc/self/exe", INT32_MAX, &program, &err));
    return reinterpret_cast<const T *>(program.data + offset);
}

cudaError_t cudaFuncGetName(const char **name, const void *kernel)
{
    if (number_setting("DRIVER", CUDART_VERSION) < 12030)
        return failure(cudaErrorCallRequiresNewerDriver);
    uintptr_t address = (uintptr_t)kernel - load_offset(kernel);
    const auto *header = in_program<Elf64_Ehdr>(0);
    const auto *sections = in_program<Elf64_Shdr>(header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const auto *symbols = in_program<Elf64_Sym>(table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
            if (symbols[i].st_value == address && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC) {
                *name = in_program<char>(sections[table->sh_link].sh_offset + symbols[i].st_name);
                return cudaSuccess;
            }
        }
    }
    return failure(cudaErrorInvalidDeviceFunction);
}

#endif
