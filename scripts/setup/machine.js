/** Detects missing prerequisites, and gives the fix for each. */
import { SetupError } from './steps.js'

/**
 * Throws unless Node's version is in the range of `engines` in package.json.
 * @param {string} version
 */
export function checkNode(version) {
  const [major = 0, minor = 0] = version.split('.').map(Number)
  if (major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19)) return
  throw new SetupError(
    `Whetstone cannot run on Node ${version}. It needs 22.12 or newer, or a Node 20 from 20.19 on.`,
    'Install the current LTS release from nodejs.org, and run this again.',
  )
}

/** @type {Partial<Record<NodeJS.Platform, string>>} */
const compilerFixes = {
  darwin: 'Run `xcode-select --install`',
  win32: 'Install Visual Studio\'s "Desktop development with C++" and Python',
  linux: 'Install g++, make and python3 (on Debian or Ubuntu, `sudo apt install build-essential python3`)',
}

/** What node-gyp and make print when a tool is not there. */
const NO_COMPILER = [
  /not found: make/,
  /\b(g\+\+|c\+\+|cc): (No such file|(command )?not found)/,
  /Could not find any (Python|Visual Studio) installation/,
  /No Xcode/,
]

/**
 * Finds the cause of a failed step in what it printed.
 * @param {string} what
 * @param {string} output
 * @param {NodeJS.Platform} [platform]
 */
export function explainFailure(what, output, platform = process.platform) {
  // Test this before the network errors. Compiling is tried only after the download of a prebuilt binary has failed, so
  // the output may show both.
  if (NO_COMPILER.some((sign) => sign.test(output))) {
    return new SetupError(
      `${what}: this machine lacks the tools to compile it.`,
      `${compilerFixes[platform] ?? 'Install a C++ compiler'}, or use Node 22 or newer, which needs none for this.`,
    )
  }
  if (/ENOSPC|No space left/.test(output)) {
    return new SetupError(`${what}: the disk is full.`, 'Free about 2 GB, and run this again.')
  }
  if (/EACCES|EPERM|EROFS/.test(output)) {
    return new SetupError(`${what}: the system refused access to a file.`, 'Clone Whetstone into a folder of your own.')
  }
  const lastAttempt = output.replace(/^prebuild-install .*/gm, '')
  if (/ENOTFOUND|EAI_AGAIN|ECONNRE(FUSED|SET)|ETIMEDOUT|ENETUNREACH|ENOTCACHED|_CERT/.test(lastAttempt)) {
    return new SetupError(
      `${what}: the network could not be reached.`,
      'Check the connection, and behind a proxy `npm config get https-proxy`. Then run this again.',
    )
  }
  return new SetupError(
    `${what}:\n${output.trim().split('\n').slice(-30).join('\n')}`,
    'Mend what is named above. If nothing is, delete node_modules and out, and run this again.',
  )
}

/**
 * @param {NodeJS.ProcessEnv} env
 * @param {NodeJS.Platform} platform
 */
export function hasDisplay(env, platform) {
  if (platform === 'darwin' || platform === 'win32') return !env.SSH_CONNECTION
  return Boolean(env.DISPLAY || env.WAYLAND_DISPLAY)
}
