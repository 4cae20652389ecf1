package dev.stepline.workflow;

import java.io.IOException;
import java.nio.file.Path;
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

  private NativeLibraries() {}

  static void unpackInto(Path scratch) {
    try {
      NativeLibraryLoader.getInstance().loadLibrary(scratch.toAbsolutePath().toString());
    } catch (IOException | UnsatisfiedLinkError e) {
      // The folder may be mounted noexec. RocksDB then tries the temporary folder by itself.
      LOG.warn("could not load RocksDB from {}", scratch, e);
    }
  }
}
