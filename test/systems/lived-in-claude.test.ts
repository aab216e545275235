import { contract } from '../agents/contract';
import { livedIn } from './own-settings/homes';

contract('claude', { where: 'in a lived-in home', setup: { arrange: livedIn.claude } });
