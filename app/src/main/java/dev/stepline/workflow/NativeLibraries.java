package dev.stepline.workflow;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.avro.file.CodecFactory;
import org.rocksdb.NativeLibraryLoader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Libraries that unpack native code under a new name at each start, and remove it only at an
 * orderly exit. In the temporary folder, a service that is killed again and again would fill the
 * disk.
 */
final class NativeLibraries {
  private static final Logger LOG = LoggerFactory.getLogger(NativeLibraries.class);

  private static final String SNAPPY_FOLDER = "org.xerial.snappy.tempdir";
  private static final String ZSTD_FOLDER = "ZstdTempFolder";

  private NativeLibraries() {}

  static void unpackInto(Path scratch) {
    try {
      NativeLibraryLoader.getInstance().loadLibrary(scratch.toAbsolutePath().toString());
      // Avro loads Snappy with its first codec, whichever that is.
      loadFrom(SNAPPY_FOLDER, scratch, () -> CodecFactory.fromString("null"));
      loadFrom(ZSTD_FOLDER, scratch, NativeLibraries::loadZstd);
    } catch (IOException | UnsatisfiedLinkError e) {
      // The folder may be mounted noexec. They then use the temporary folder after all.
      LOG.warn("could not load a native library from {}", scratch, e);
    }
  }

  private static void loadFrom(String property, Path folder, Runnable load) {
    if (System.getProperties().putIfAbsent(property, folder.toString()) == null) {
      try {
        load.run();
      } finally {
        System.clearProperty(property);
      }
    }
  }

  /** By name, since Kafka brings it only for run time. */
  private static void loadZstd() {
    try {
      Class.forName("com.github.luben.zstd.util.Native").getMethod("load").invoke(null);
    } catch (ReflectiveOperationException e) {
      LOG.warn("could not load zstd from the data folder", e);
    }
  }
}
