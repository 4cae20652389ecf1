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

  private NativeLibraries() {}

  static void unpackInto(Path scratch) {
    try {
      NativeLibraryLoader.getInstance().loadLibrary(scratch.toAbsolutePath().toString());
      if (System.getProperties().putIfAbsent(SNAPPY_FOLDER, scratch.toString()) == null) {
        // Avro loads Snappy with its first codec, whichever that is.
        CodecFactory.fromString("null");
        System.clearProperty(SNAPPY_FOLDER);
      }
    } catch (IOException | UnsatisfiedLinkError e) {
      // The folder may be mounted noexec. They then use the temporary folder after all.
      LOG.warn("could not load RocksDB from {}", scratch, e);
    }
  }
}
