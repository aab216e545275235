import { contract } from '../agents/contract';
import { livedIn } from './own-settings/homes';

contract('gemini', { redrawsAll: true, where: 'in a lived-in home', setup: { arrange: livedIn.gemini } });
