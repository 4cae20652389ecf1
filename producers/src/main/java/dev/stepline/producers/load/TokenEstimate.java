package dev.stepline.producers.load;

import com.knuddels.jtokkit.Encodings;
import com.knuddels.jtokkit.api.Encoding;
import com.knuddels.jtokkit.api.EncodingType;

/** A count by OpenAI's cl100k_base, for a server that gives none. It loads on first use. */
final class TokenEstimate {

  private static final Encoding ENCODING =
      Encodings.newLazyEncodingRegistry().getEncoding(EncodingType.CL100K_BASE);

  private TokenEstimate() {}

  static long of(String text) {
    return ENCODING.countTokensOrdinary(text);
  }
}
