/**
 * The one IPC channel, used both ways. A message is two arguments: the page load that it belongs to, and a message of
 * the contract. Failures travel in it as data, since an error thrown across IPC keeps only its message.
 */
export const channel = 'whetstone'
