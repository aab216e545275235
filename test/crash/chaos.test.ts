import { chaos } from './chaos/scenario';

describe('chaos', () => chaos());
