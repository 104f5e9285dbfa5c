libbertmill_a_SOURCES += \
    %D%/base64.c %D%/base64.h \
    %D%/codecs.c %D%/codecs.h \
    %D%/decompressor.c %D%/decompressor.h \
    %D%/delimited.c %D%/delimited.h \
    %D%/grid.c %D%/grid.h \
    %D%/h5.c %D%/h5.h \
    %D%/h5_column.c %D%/h5_column.h \
    %D%/h5_handles.h \
    %D%/input.c %D%/input.h \
    %D%/integers.h \
    %D%/json.c %D%/json.h \
    %D%/json_long_string.c %D%/json_long_string.h \
    %D%/lockstep.c %D%/lockstep.h \
    %D%/npy.c %D%/npy.h \
    %D%/protobuf.c %D%/protobuf.h \
    %D%/records.c %D%/records.h \
    %D%/safetensors.c %D%/safetensors.h \
    %D%/tab_quotes.c %D%/tab_quotes.h \
    %D%/tensor_files.c %D%/tensor_files.h \
    %D%/text.h \
    %D%/tfrecord.c %D%/tfrecord.h \
    %D%/utf8.c %D%/utf8.h \
    %D%/parquet/assembly.c %D%/parquet/assembly.h \
    %D%/parquet/encodings.c %D%/parquet/encodings.h \
    %D%/parquet/footer.c %D%/parquet/footer.h \
    %D%/parquet/format.h \
    %D%/parquet/leaf_reader.c %D%/parquet/leaf_reader.h \
    %D%/parquet/page_codecs.c %D%/parquet/page_codecs.h \
    %D%/parquet/pages.c %D%/parquet/pages.h \
    %D%/parquet/parquet.c %D%/parquet/parquet.h \
    %D%/parquet/thrift.c %D%/parquet/thrift.h
