package dev.stepline.producers.load;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;

/**
 * A model on a server.
 *
 * @param label tells it from others in a comparison
 */
public record LoadTarget(String model, Backend backend, ServerUrl url, ApiKey key, String label) {

  private static final int MOST_NAME_CHARS = 500;

  public LoadTarget {
    if (model.isBlank() || model.length() > MOST_NAME_CHARS || label.length() > MOST_NAME_CHARS) {
      throw new BadInputException("a model's name and a label have 1 to 500 characters");
    }
  }

  public LoadTarget(String model, Backend backend, ServerUrl url, ApiKey key) {
    this(model, backend, url, key, Text.shorten(model, 200) + " on " + placeOf(backend, url));
  }

  /** Any OpenAI-compatible server, with the key that the environment has. */
  public static LoadTarget of(String model, String url) {
    return new LoadTarget(
        model,
        Backend.GENERIC,
        ServerUrl.of(url, null),
        ApiKey.find(Backend.GENERIC.keyVariables(), System.getenv()));
  }

  public LoadTarget withLabel(String other) {
    return new LoadTarget(model, backend, url, key, other);
  }

  private static String placeOf(Backend backend, ServerUrl url) {
    return (backend == Backend.GENERIC ? "" : backend.id() + " at ") + url.authority();
  }
}
