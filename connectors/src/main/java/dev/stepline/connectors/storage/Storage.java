package dev.stepline.connectors.storage;

import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A folder, local or on S3. Failures are {@link BadInputException}s that name it. */
public interface Storage extends AutoCloseable {
  /** A folder, or {@code s3://bucket/prefix}. */
  static Storage at(String location, S3Options s3) {
    if (isS3(location)) {
      return S3Storage.connect(location, s3);
    } else if (location.isBlank() || location.matches("(?s)\\w\\w+://.*")) {
      throw new BadInputException("'" + location + "': give a folder or s3://bucket/prefix");
    }
    return new FolderStorage(Path.of(location));
  }

  static boolean isS3(String location) {
    return location.regionMatches(true, 0, S3Storage.SCHEME, 0, S3Storage.SCHEME.length());
  }

  /** As the user would write it. */
  String location();

  String uri();

  default String locationOf(String name) {
    return location() + "/" + name;
  }

  /** A folder inside this one. It shares this one's connection, so close only this one. */
  Storage child(String name);

  /** The names of the folders directly inside this one; none when it is not there. */
  List<String> folders();

  /** The names of the files directly inside this one, sorted; none when it is not there. */
  List<String> files();

  /** Fails as far as can be told without writing. */
  void requireWritable();

  /** Fails unless a small file can be written, which it then removes. */
  void tryWriting();

  boolean exists(String name);

  InputStream open(String name) throws IOException;

  /** A file's length, and a text that changes when the file is replaced. */
  record Stamp(long sizeBytes, String version) {}

  /** Null when there is no such file. */
  @Nullable Stamp stampOf(String name);

  /** These bytes of a file, or as many of them as it has. */
  byte[] read(String name, long offset, int length) throws IOException;

  /**
   * Stores these files under their names. The last marks the set as complete: an old one is removed
   * before any file is replaced, and the new one is stored after all the others.
   */
  void replace(List<Path> files);

  /**
   * Stores a set whose content is the same whoever stores it. The last file is stored after all the
   * others and never removed, so two writers at once, or one that dies, cannot undo a complete set.
   */
  void put(List<Path> files);

  /** Whether this very content is there under its key. */
  boolean holds(Attachment file);

  /** Stores a file under its key, whole or not at all, unless it is there already. */
  void attach(Attachment file);

  /** Does nothing when there is no such file. */
  void remove(String name);

  @Override
  default void close() {}
}
