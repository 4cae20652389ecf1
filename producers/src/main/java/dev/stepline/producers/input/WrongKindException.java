package dev.stepline.producers.input;

import dev.stepline.schemas.BadInputException;

/** The file is of no kind that Stepline reads. In a folder, such a file is named and skipped. */
public final class WrongKindException extends BadInputException {
  private static final long serialVersionUID = 1L;

  public WrongKindException(String message) {
    super(message);
  }
}
