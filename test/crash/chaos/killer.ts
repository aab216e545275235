import { setTimeout } from 'node:timers/promises';
import { kill, parentOf } from '../../support/processes';

/** Each is as likely as its share of this list. */
const MIX = Object.entries({ engine: 12, keeper: 50, agent: 37, reboot: 1 }).flatMap(([kind, share]) =>
  Array(share).fill(kind),
);
/** Kills come in volleys. The first finds work at any stage, and the rest find Drover recovering. */
const MAX_VOLLEY = 10;
const MAX_MOMENT_MS = 100;
/** A lull is measured in events, so that a slow machine also gets somewhere between volleys. */
const MAX_LULL_EVENTS = 40;
const MAX_LULL_MS = 3000;
/** At many moments no session is running. Giving up early would leave the engine to take most of the kills. */
const MAX_TRIES = 400;

/** Sends SIGKILL `total` times, and returns how many of each kind hit. A miss is not counted. */
export async function killAtRandom(drover, total, random) {
  const strikes = {
    async engine() {
      await drover.closeHost('SIGKILL');
      return drover.open();
    },
    keeper: () => kill(random.pick(drover.keepers())),
    /** An agent, or a step's or a check's shell. What it started is left for Drover to find. */
    agent() {
      const keepers = drover.keepers();
      return kill(random.pick(drover.workers().filter((pid) => keepers.includes(parentOf(pid)))));
    },
    async reboot() {
      await drover.reboot();
      return drover.open() && drover.open();
    },
  };
  async function strike(kind) {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      await setTimeout(random.below(MAX_MOMENT_MS));
      if (await strikes[kind]()) return true;
    }
    return false;
  }
  async function lull() {
    const [events, untilMs] = [drover.events.length + random.below(MAX_LULL_EVENTS), Date.now() + MAX_LULL_MS];
    while (drover.events.length < events && Date.now() < untilMs) await setTimeout(10);
  }

  const hits = { engine: 0, keeper: 0, agent: 0, reboot: 0 };
  for (let left = total; left > 0;) {
    await lull();
    for (let shots = Math.min(left, 1 + random.below(MAX_VOLLEY)); shots > 0; shots--) {
      const kind = random.pick(MIX);
      if (!(await strike(kind))) continue;
      hits[kind]++;
      if (--left % 100 === 0 && left > 0) console.log(`      ${left} kills to go`);
    }
  }
  return hits;
}
