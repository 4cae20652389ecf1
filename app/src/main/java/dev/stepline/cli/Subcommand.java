package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** A command under {@code stepline}. */
abstract class Subcommand implements Runnable {
  @Spec private @Nullable CommandSpec command;

  abstract void run(Main main);

  @Override
  public final void run() {
    run((Main) requireNonNull(command).root().userObject());
  }
}
