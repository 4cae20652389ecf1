package dev.stepline.connectors.storage;

import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.List;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/** A local folder. Files in it that are not being replaced are left alone. */
final class FolderStorage implements Storage {
  private static final Pattern COPY = Pattern.compile("\\..+\\.[0-9a-f-]{36}\\.part");

  private final Path folder;

  FolderStorage(Path folder) {
    this.folder = folder;
  }

  @Override
  public String location() {
    return folder.toString();
  }

  @Override
  public String uri() {
    return folder.toAbsolutePath().normalize().toUri().toString().replaceFirst("/$", "");
  }

  @Override
  public Storage child(String name) {
    return new FolderStorage(folder.resolve(name));
  }

  @Override
  public List<String> folders() {
    return names(Files::isDirectory);
  }

  @Override
  public List<String> files() {
    return names(Files::isRegularFile);
  }

  private List<String> names(Predicate<Path> wanted) {
    if (!Files.isDirectory(folder)) {
      return List.of();
    }
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.filter(wanted).map(entry -> entry.getFileName().toString()).sorted().toList();
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
  }

  private Path nearestExisting() {
    Path nearest = folder.toAbsolutePath();
    while (!Files.exists(nearest, LinkOption.NOFOLLOW_LINKS) && nearest.getParent() != null) {
      nearest = nearest.getParent();
    }
    return nearest;
  }

  @Override
  public void tryWriting() {
    requireWritable();
    try {
      Files.delete(Files.createTempFile(nearestExisting(), ".stepline-", ".probe"));
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
  }

  @Override
  public void requireWritable() {
    Path nearest = nearestExisting();
    if (!Files.isDirectory(nearest)) {
      throw new BadInputException(folder + ": " + nearest + " is not a folder");
    } else if (!Files.isWritable(nearest)) {
      throw new BadInputException(folder + ": no permission to write in " + nearest);
    }
  }

  @Override
  public boolean exists(String name) {
    return Files.exists(folder.resolve(name));
  }

  @Override
  public InputStream open(String name) throws IOException {
    return Files.newInputStream(folder.resolve(name));
  }

  @Override
  public @Nullable Stamp stampOf(String name) {
    try {
      var file = Files.readAttributes(folder.resolve(name), BasicFileAttributes.class);
      return new Stamp(file.size(), file.lastModifiedTime() + " " + file.fileKey());
    } catch (NoSuchFileException absent) {
      return null;
    } catch (IOException e) {
      throw BadInputException.of(folder.resolve(name), e);
    }
  }

  @Override
  public byte[] read(String name, long offset, int length) throws IOException {
    try (FileChannel file = FileChannel.open(folder.resolve(name))) {
      return Channels.newInputStream(file.position(offset)).readNBytes(length);
    }
  }

  @Override
  public void replace(List<Path> files) {
    store(files, true);
  }

  @Override
  public void put(List<Path> files) {
    store(files, false);
    // What a writer that was killed has left. One that is still at work finds the set complete.
    files().stream()
        .filter(COPY.asMatchPredicate())
        .forEach(name -> FileUtils.deleteQuietly(folder.resolve(name).toFile()));
  }

  @Override
  public boolean holds(Attachment file) {
    Path stored = folder.resolve(file.key());
    try {
      return Files.isRegularFile(stored)
          && Files.size(stored) == Files.size(file.file())
          && Files.mismatch(stored, file.file()) < 0;
    } catch (IOException e) {
      throw BadInputException.of(file.file(), e);
    }
  }

  @Override
  public void attach(Attachment file) {
    if (holds(file)) {
      return;
    }
    Path stored = folder.resolve(file.key());
    // The name is the same each time, so that another try replaces what a killed one left.
    Path copy = stored.resolveSibling("." + stored.getFileName() + ".part");
    try {
      FileUtils.createParentDirectories(stored.toFile());
      Files.copy(file.file(), copy, StandardCopyOption.REPLACE_EXISTING);
      try (FileChannel written = FileChannel.open(copy)) {
        written.force(true);
      }
      Files.move(copy, stored, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      FileUtils.deleteQuietly(copy.toFile());
      throw BadInputException.of(stored, e);
    }
  }

  @Override
  public void remove(String name) {
    try {
      Files.deleteIfExists(folder.resolve(name));
    } catch (IOException e) {
      throw BadInputException.of(folder.resolve(name), e);
    }
  }

  /** Everything is copied in under hidden names first, so a full disk costs no old file. */
  private void store(List<Path> files, boolean removeMarker) {
    String suffix = "." + UUID.randomUUID() + ".part";
    List<Path> copies =
        files.stream().map(file -> folder.resolve("." + file.getFileName() + suffix)).toList();
    try (Cleanup cleanup = new Cleanup()) {
      cleanup.onClose(() -> copies.forEach(copy -> FileUtils.deleteQuietly(copy.toFile())));
      Files.createDirectories(folder);
      for (int i = 0; i < files.size(); i++) {
        Files.copy(files.get(i), copies.get(i));
        try (FileChannel copy = FileChannel.open(copies.get(i), StandardOpenOption.WRITE)) {
          copy.force(true);
        }
      }
      if (removeMarker) {
        Files.deleteIfExists(folder.resolve(files.get(files.size() - 1).getFileName()));
      }
      for (int i = 0; i < files.size(); i++) {
        Files.move(
            copies.get(i),
            folder.resolve(files.get(i).getFileName()),
            StandardCopyOption.ATOMIC_MOVE);
      }
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
  }
}
