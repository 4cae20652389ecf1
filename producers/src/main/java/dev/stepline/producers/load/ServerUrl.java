package dev.stepline.producers.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Where completions are asked for, from a URL with or without the API's own path. */
public final class ServerUrl {

  private static final String CHAT_PATH = "/chat/completions";
  private static final String TEXT_PATH = "/completions";
  private static final Pattern VERSION = Pattern.compile("/v\\d+(?:(?:alpha|beta)\\d*)?(?=/|$)");
  private static final int MOST_PORT = 65_535;

  private final URI uri;
  private final String basePath;
  private final boolean chat;

  private ServerUrl(URI uri, String basePath, boolean chat) {
    this.uri = uri;
    this.basePath = basePath;
    this.chat = chat;
  }

  /**
   * No message repeats the URL, which may hold a secret.
   *
   * @param chat null for what the URL ends in, or else chat
   */
  public static ServerUrl of(String url, @Nullable Boolean chat) {
    URI uri = parse(url.strip());
    String path = uri.getRawPath().replaceFirst("/+$", "");
    if (!path.endsWith(TEXT_PATH)) {
      return new ServerUrl(
          uri, VERSION.matcher(path).find() ? path : path + "/v1", chat == null || chat);
    }
    boolean namesChat = path.endsWith(CHAT_PATH);
    if (chat != null && chat != namesChat) {
      throw new BadInputException("--api and the end of --base-url name different APIs");
    }
    int ownChars = (namesChat ? CHAT_PATH : TEXT_PATH).length();
    return new ServerUrl(uri, path.substring(0, path.length() - ownChars), namesChat);
  }

  private static URI parse(String url) {
    String advice = "--base-url is not a URL such as http://localhost:8000";
    URI uri;
    try {
      uri = new URI(new URI(url.contains("://") ? url : "http://" + url).toASCIIString());
    } catch (URISyntaxException e) {
      throw new BadInputException(advice);
    }
    String authority = requireNonNullElse(uri.getRawAuthority(), "");
    if (authority.contains("@")) {
      throw new BadInputException("--base-url has a user in it; put the key in STEPLINE_API_KEY");
    } else if (!uri.getScheme().matches("(?i)https?")
        || !authority.matches("(\\[[^]]+]|[\\w.-]+)(:\\d{1,5})?")
        || portOf(uri) > MOST_PORT) {
      throw new BadInputException(advice);
    }
    return uri;
  }

  /**
   * Read here because URI gives no host or port for a name with an underscore, as Compose makes.
   */
  private static int portOf(URI uri) {
    Matcher port = Pattern.compile(":(\\d+)$").matcher(uri.getRawAuthority());
    int usual = uri.getScheme().equalsIgnoreCase("https") ? 443 : 80;
    return port.find() ? Integer.parseInt(port.group(1)) : usual;
  }

  public boolean isChat() {
    return chat;
  }

  public String authority() {
    return uri.getRawAuthority();
  }

  /** Where the server's other pages are, such as its metrics. */
  public URI root() {
    return URI.create(origin() + basePath.replaceFirst(VERSION.pattern() + "$", ""));
  }

  /** With no query, so it is safe to show and store. */
  @Override
  public String toString() {
    return origin() + path();
  }

  boolean isSecure() {
    return uri.getScheme().equalsIgnoreCase("https");
  }

  public String host() {
    return authority().replaceFirst(":\\d+$", "").replaceAll("[\\[\\]]", "");
  }

  public int port() {
    return portOf(uri);
  }

  /** Some servers repeat the address that they refuse, and its query may hold a key. */
  String hideQueryIn(String text) {
    return uri.getRawQuery() == null ? text : text.replace("?" + uri.getRawQuery(), "");
  }

  String pathAndQuery() {
    return uri.getRawQuery() == null ? path() : path() + "?" + uri.getRawQuery();
  }

  private String origin() {
    return uri.getScheme().toLowerCase(Locale.ROOT) + "://" + authority();
  }

  private String path() {
    return basePath + (chat ? CHAT_PATH : TEXT_PATH);
  }
}
