package dev.stepline.connectors.storage;

import dev.stepline.schemas.BadInputException;

/** The store is overloaded, failing or slow, which may pass with no change of settings. */
public final class StorageBusyException extends BadInputException {
  private static final long serialVersionUID = 1L;

  StorageBusyException(String message, Throwable cause) {
    super(message, cause);
  }
}
