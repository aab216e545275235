import { contract } from './contract';

// In Plan mode a question blocks the turn. In the other modes it does not, which the run with hooks covers.
contract('codex', { hooks: false, askIn: 'plan' });
