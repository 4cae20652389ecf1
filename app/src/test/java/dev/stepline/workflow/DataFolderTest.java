package dev.stepline.workflow;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DataFolderTest {
  @TempDir Path folder;

  @Test
  void itEmptiesItsOwnScratchAndNothingOfTheUsers() throws IOException {
    Path mine =
        Files.writeString(Files.createDirectory(folder.resolve("scratch")).resolve("mine"), "keep");
    Files.createSymbolicLink(folder.resolve("stepline-scratch"), mine.getParent());
    try (DataFolder data = new DataFolder(folder)) {
      assertThat(data.scratch()).isEmptyDirectory();
      Files.createSymbolicLink(data.scratch().resolve("link"), mine.getParent());
    }
    assertThat(mine).hasContent("keep");

    Files.writeString(
        Files.createDirectory(folder.resolve("stepline-scratch")).resolve("left"), "by a kill");
    try (DataFolder data = new DataFolder(folder)) {
      assertThat(data.scratch()).isEmptyDirectory();
    }
  }
}
