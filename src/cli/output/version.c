#include "cli/output/version.h"

#include "cpu/cpu.h"
#include "dist/world.h"
#include "io/h5.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <brotli/decode.h>
#include <bzlib.h>
#include <jansson.h>
#include <lz4.h>
#include <lzma.h>
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

void version_print(void)
{
    char *mpi = world_library_version(), *hdf5 = h5_library_version();
    unsigned xxhash = XXH_versionNumber(), brotli = BrotliDecoderVersion();
    puts(PACKAGE_STRING);
    printf("MPI     %s\n", mpi);
    printf("HDF5    %s, parallel\n", hdf5);
    printf("BLAS    %s\n", cpu_blas());
    printf("CPU     %s\n", CPU_BUILD);
#ifdef CUDA_BUILD
    printf("CUDA    %s\n", CUDA_BUILD);
    printf("NCCL    %s, or the one that is loaded with a GPU\n", NCCL_BUILD);
#else
    printf("CUDA    not built in\n");
#endif
    printf("codecs  zlib %s, bzip2 %.*s, liblzma %s, zstd %s, LZ4 %s, Brotli %u.%u.%u, Snappy\n", zlibVersion(),
           (int)strcspn(BZ2_bzlibVersion(), ","), BZ2_bzlibVersion(), lzma_version_string(), ZSTD_versionString(),
           LZ4_versionString(), brotli >> 24, brotli >> 12 & 0xFFF, brotli & 0xFFF);
    printf("others  jansson %s, utf8proc %s, PCRE2 %d.%d, xxHash %u.%u.%u\n", JANSSON_VERSION, utf8proc_version(),
           PCRE2_MAJOR, PCRE2_MINOR, xxhash / 10000, xxhash / 100 % 100, xxhash % 100);
    free(hdf5);
    free(mpi);
}
