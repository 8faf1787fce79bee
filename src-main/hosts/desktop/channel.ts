/**
 * The only IPC channel, used in both directions. Each message has two arguments: the id of the page load that it
 * belongs to, and a protocol message. Failures are sent as data, since an error thrown across IPC keeps only its
 * message.
 */
export const channel = 'whetstone'
