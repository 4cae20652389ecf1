package dev.stepline.schemas;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;

/** Says in one line what is wrong with a JSON file. */
public final class JsonFaults {
  private JsonFaults() {}

  public static String describe(JsonProcessingException fault) {
    if (fault instanceof StreamConstraintsException) {
      // Jackson ends with the name of its own setting.
      return "over a limit: " + fault.getOriginalMessage().replaceFirst(", from `.*", ")");
    } else if (fault.getOriginalMessage().startsWith("Unexpected end-of-input")) {
      return "the file is cut off";
    }
    return (fault.getLocation() == null ? "" : "line " + fault.getLocation().getLineNr() + ": ")
        + "broken JSON: "
        + Text.shorten(fault.getOriginalMessage(), 100);
  }
}
