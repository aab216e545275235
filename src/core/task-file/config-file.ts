/** Where a repository keeps its settings, from its root. It is apart from their schemas, which take a command 20 ms to load. */
export const CONFIG_FILE = '.drover/config.yaml';
