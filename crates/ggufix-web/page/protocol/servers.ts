// What both the page and its worker say about servers.

/** A file up to this size may come from a server that does not send parts of files. */
export const MAX_WHOLE_FILE_BYTES = 32 << 20;

/** A browser does not tell a page which of these it is. */
export const UNREACHABLE =
  "the server cannot be reached, or it does not let a web page read its files (CORS); " +
  "download the file and open it here, or use the command";

export const NO_RANGES = "the server does not send parts of a file; download the file and open it here";
