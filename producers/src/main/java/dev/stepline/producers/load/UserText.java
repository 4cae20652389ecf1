package dev.stepline.producers.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;

/** Reads a text file that a person made. */
public final class UserText {

  private UserText() {}

  /** UTF-8, or UTF-16 if it has that mark. */
  public static String read(Path file, int mostMegabytes) {
    try (BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(Files.newInputStream(file))
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get()) {
      int mostBytes = mostMegabytes << 20;
      Charset charset = Charset.forName(requireNonNullElse(in.getBOMCharsetName(), "UTF-8"));
      byte[] bytes = Files.size(file) > mostBytes ? null : in.readNBytes(mostBytes + 1);
      if (bytes == null || bytes.length > mostBytes) {
        throw new BadInputException(file + ": over the limit of " + mostMegabytes + " MB");
      }
      String text = charset.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
      if (text.indexOf('\0') >= 0) {
        throw new CharacterCodingException();
      }
      return text;
    } catch (CharacterCodingException e) {
      throw new BadInputException(file + ": not UTF-8 text; save it as UTF-8", e);
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
  }
}
