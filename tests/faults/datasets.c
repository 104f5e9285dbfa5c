#include "faults/datasets.h"

#include "base/file.h"
#include "support/support.h"

#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

static herr_t add_extent(hid_t file, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    struct extents *all = context;
    hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    if (H5Iget_type(object) == H5I_DATASET) {
        ck_assert_int_lt(all->count, MAX_DATASETS);
        struct extent *e = &all->items[all->count++];
        *e = (struct extent){.offset = (int64_t)H5Dget_offset(object), .bytes = (int64_t)H5Dget_storage_size(object)};
        snprintf(e->name, sizeof e->name, "%s", name);
    }
    return H5Oclose(object);
}

struct extents datasets_locate(const char *path)
{
    struct extents all = {0};
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    ck_assert_int_ge(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add_extent, &all), 0);
    H5Fclose(file);
    return all;
}

static struct buffer read_whole(const char *path)
{
    struct buffer contents = {0};
    struct error err;
    assert_ok(file_read(path, 1 << 30, &contents, &err), &err);
    return contents;
}

int datasets_count_changed_tensors(const char *path, const char *other)
{
    struct extents these = datasets_locate(path), those = datasets_locate(other);
    struct buffer a = read_whole(path), b = read_whole(other);
    ck_assert_int_eq(these.count, those.count);
    int changed = 0;
    for (int i = 0; i < these.count; i++) {
        const struct extent *e = &these.items[i];
        if (!strchr(e->name, '/')) /* only tensors are in groups */
            continue;
        ck_assert_int_eq(e->bytes, those.items[i].bytes);
        changed += memcmp(a.data + e->offset, b.data + those.items[i].offset, (size_t)e->bytes) != 0;
    }
    buffer_free(&a);
    buffer_free(&b);
    return changed;
}

json_t *datasets_read_metadata(const char *path)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), array = H5Dopen2(file, "metadata", H5P_DEFAULT);
    char *text = memory_alloc((int64_t)H5Dget_storage_size(array) + 1, 1);
    ck_assert_int_ge(H5Dread(array, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, text), 0);
    H5Dclose(array);
    H5Fclose(file);
    json_t *metadata = json_loads(text, 0, NULL);
    free(text);
    ck_assert_ptr_nonnull(metadata);
    return metadata;
}

static void replace_text(hid_t file, const char *name, const char *text)
{
    ck_assert_int_ge(H5Ldelete(file, name, H5P_DEFAULT), 0);
    hid_t space = H5Screate_simple(1, (hsize_t[]){strlen(text)}, NULL);
    hid_t array = H5Dcreate2(file, name, H5T_STD_U8LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    ck_assert_int_ge(H5Dwrite(array, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, text), 0);
    H5Dclose(array);
    H5Sclose(space);
}

static void replace_first_checksum(hid_t file, uint64_t checksum)
{
    hid_t array = H5Dopen2(file, "checksums", H5P_DEFAULT);
    uint64_t *checksums = memory_alloc((int64_t)H5Dget_storage_size(array), 1);
    ck_assert_int_ge(H5Dread(array, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, checksums), 0);
    checksums[0] = checksum;
    ck_assert_int_ge(H5Dwrite(array, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, checksums), 0);
    free(checksums);
    H5Dclose(array);
}

void datasets_forge_metadata(const char *path, const json_t *metadata)
{
    char *text = json_dumps(metadata, 0);
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    replace_text(file, "metadata", text);
    replace_first_checksum(file, XXH3_64bits(text, strlen(text)));
    ck_assert_int_ge(H5Fclose(file), 0);
    free(text);
}
