export interface RespawnOptions {
  readonly maxCycles: number;
  readonly durationMs: number;
}
