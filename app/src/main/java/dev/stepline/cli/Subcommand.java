package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ParentCommand;

/** A command under {@code stepline}. */
abstract class Subcommand implements Runnable {
  @ParentCommand private @Nullable Main main;

  abstract void run(Main main);

  @Override
  public final void run() {
    run(requireNonNull(main));
  }
}
