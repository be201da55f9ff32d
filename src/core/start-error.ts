/** The job cannot start. The message names the cause and the way out, and holds no secret. */
export class StartError extends Error {
  override name = "StartError";
}
