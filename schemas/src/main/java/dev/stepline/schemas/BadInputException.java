package dev.stepline.schemas;

import java.io.EOFException;
import java.io.IOException;
import java.net.UnknownHostException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;

/** Something that the user can put right. The message is one line: what, and why. */
public class BadInputException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public BadInputException(String message) {
    super(message);
  }

  public BadInputException(String message, Throwable cause) {
    super(message, cause);
  }

  /** Names the thing that failed, then the innermost cause in plain words. */
  public static BadInputException of(Object subject, Throwable cause) {
    return new BadInputException(subject + ": " + describe(cause), cause);
  }

  public static BadInputException ofTemporaryFolder(IOException cause) {
    return of("temporary folder " + System.getProperty("java.io.tmpdir"), cause);
  }

  public static String describe(Throwable failure) {
    Throwable root = failure;
    while (root.getCause() != null && !(root instanceof BadInputException)) {
      root = root.getCause();
    }
    if (root instanceof NoSuchFileException) {
      return "no such file or folder";
    } else if (root instanceof AccessDeniedException) {
      return "permission denied";
    } else if (root instanceof UnknownHostException) {
      return "unknown host";
    } else if (root instanceof EOFException) {
      return "the data is cut off";
    }
    String message = root.getMessage();
    return message == null
        ? root.getClass().getSimpleName()
        : message.lines().findFirst().orElse("");
  }
}
