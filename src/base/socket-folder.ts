/** The system cuts a socket's path at about 104 bytes without saying so, and the socket then lands somewhere else. */
const MAX_SOCKET_PATH_BYTES = 100;

export const fitsSocketPath = (path: string): boolean => new TextEncoder().encode(path).length <= MAX_SOCKET_PATH_BYTES;

/** Whether a folder, as `lstat` describes it, is closed to everyone but the user `uid`. */
export const isPrivateFolder = (stats: { uid: number; mode: number; isDirectory(): boolean }, uid: number): boolean =>
  stats.isDirectory() && stats.uid === uid && (stats.mode & 0o077) === 0;
