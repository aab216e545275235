export interface RespawnState {
  readonly phase: string;
  readonly cycle: number;
}
