import { contract } from '../agents/contract';
import { livedIn } from './own-settings/homes';

contract('codex', { where: 'in a lived-in home', setup: { arrange: livedIn.codex } });
