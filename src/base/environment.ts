/** Variables for a process. They may hold secrets, so they never enter the database, a log or a timeline. */
export type Environment = Readonly<Record<string, string>>;
