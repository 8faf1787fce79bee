// The package declares types for its CRC-32 alone. Its CRC-32C has the same functions.
declare module 'crc-32/crc32c.js' {
  export * as default from 'crc-32'
}
