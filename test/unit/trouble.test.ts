import assert from 'node:assert/strict';
import fc from 'fast-check';
import { troubleOf } from '../../src/agents/trouble';

/** A Wednesday. Europe leaves summer time four days later. */
const NOW = Date.parse('2026-10-21T12:00:00Z');

const resets: [text: string, at: string | undefined][] = [
  ["You've hit your session limit · resets 3:45pm (Europe/Berlin)", '2026-10-21T13:45Z'],
  ['You’ve hit your weekly limit ∙ resets Oct 31, 9am (Europe/Berlin)', '2026-10-31T08:00Z'],
  ["You've hit your Opus limit · resets Oct 24 (America/Argentina/Buenos_Aires)", '2026-10-24T03:00Z'],
  ["You've hit your limit · resets Feb 16 at 2pm (UTC)", '2027-02-16T14:00Z'],
  ["You've hit your limit · resets Mon 12:00am (Asia/Tokyo)", '2026-10-25T15:00Z'],
  ["You've hit your limit · resets 9am (Etc/GMT+5)", '2026-10-21T14:00Z'],
  ["You've hit your limit · resets 11:50am (UTC)", '2026-10-21T11:50Z'],
  ["You've hit your limit · resets 11am (UTC)", '2026-10-22T11:00Z'],
  ["You've hit your limit · resets 12pm (Nowhere/Land)", '2026-10-21T16:00Z'],
  ['5-hour limit reached ∙ resets 2am', '2026-10-22T06:00Z'],
  ["You're out of extra usage · resets 17:30 (UTC)", '2026-10-21T17:30Z'],
  ['Claude usage limit reached. Your limit will reset at 2pm (Asia/Calcutta).', '2026-10-22T08:30Z'],
  ['Claude AI usage limit reached|1792600000', '2026-10-21T16:26:40Z'],
  ['Usage limit reached · set to continue automatically at 4:06pm', '2026-10-21T20:06Z'],
  ["You've hit your usage limit. Upgrade to Pro, purchase more credits or try again at 8:49 PM.", '2026-10-22T00:49Z'],
  ["You've hit your usage limit. Try again at Jun 18th, 2027 8:41 AM.", '2027-06-18T12:41Z'],
  ["You've hit your usage limit. Try again at Nov 2nd, 2026 11:05 AM.", '2026-11-02T16:05Z'],
  ["You've hit your usage limit. Try again in 5 days 22 hours 11 minutes.", '2026-10-27T10:11Z'],
  ["You've hit your usage limit. Try again later.", undefined],
  ['Usage limit reached for gemini-pro. Access resets at 10:57 PM GMT-3.', '2026-10-22T01:57Z'],
  ['Usage limit reached for gemini-pro. Access resets at 9:00 PM GMT+5:30.', '2026-10-21T15:30Z'],
  ['Usage limit reached for gemini-pro. Access resets at 9:00 AM PDT.', '2026-10-21T16:00Z'],
  ['You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.', '2026-10-21T20:44:07Z'],
  ['You have exhausted your daily quota on this model.', undefined],
  ['exceeded retry limit, last status: 429 Too Many Requests', undefined],
  ["You've hit your limit · resets 19pm (UTC)", undefined],
];

const kinds: [text: string, kind: string][] = [
  ['Credit balance too low · Add funds', 'credit'],
  ['Your credit balance is too low to access the API', 'credit'],
  ["You've hit your monthly spend limit", 'credit'],
  ['UserPromptSubmit operation blocked by hook: Invalid API key, or out of credits', 'api'],
  ['Your workspace is out of credits.', 'credit'],
  ['Invalid API key · Fix external API key', 'login'],
  ['OAuth token has expired · Please run /login', 'login'],
  ['unexpected status 401 Unauthorized', 'login'],
  ['Context limit reached · /compact to continue', 'api'],
  ['API Error: Repeated 529 Overloaded errors (127.0.0.1:40142)', 'api'],
  ["You've used 85% of your session limit", 'api'],
];

describe('What a failed turn means', () => {
  const read = (text: string) => troubleOf({ text }, NOW, 'America/New_York');

  for (const [text, at] of resets)
    it(`reads "${text}", wherever its line is wrapped`, () => {
      for (let column = 0; column < text.length; column += 1) {
        const trouble = read(`${text.slice(0, column)}\n  ${text.slice(column)}`);
        assert.deepEqual([trouble.kind, trouble.resetsAtMs], ['limit', at && Date.parse(at)]);
      }
    });

  for (const [text, kind] of kinds) it(`takes "${text}" for ${kind}`, () => assert.equal(read(text).kind, kind));

  it("believes the CLI's own kind and time, unless the money has run out", () => {
    assert.equal(troubleOf({ text: 'resets 2am', kind: 'limit', resetsAtMs: 5 }, NOW).resetsAtMs, 5);
    assert.equal(troubleOf({ text: 'Monthly spend limit reached', kind: 'limit' }, NOW).kind, 'credit');
  });

  it('knows a time that leaves out the seconds from one that is exact', () => {
    const endings = ['resets 2am', 'try again in 5 hours 3 minutes', 'reset after 8h44m7s', '|1792600000'];
    assert.deepEqual(
      endings.map((ending) => read(`Usage limit reached ${ending}`).rounded),
      [true, true, undefined, undefined],
    );
  });

  it('finds any instant of the next day from its clock time in any zone', () => {
    const zones = fc.constantFrom('Asia/Kathmandu', 'Pacific/Kiritimati', 'Pacific/Pago_Pago', 'Europe/Dublin');
    const property = fc.property(zones, fc.integer({ min: 1, max: 23 * 60 }), (timeZone, minutes) => {
      const atMs = NOW + minutes * 60_000;
      const clock = new Date(atMs).toLocaleTimeString('en-US', { timeZone, timeStyle: 'short' });
      assert.equal(read(`Limit reached · resets ${clock} (${timeZone})`).resetsAtMs, atMs);
    });
    fc.assert(property, { seed: 1 });
  });
});
