import { gemma } from './gemma'
import { harmony } from './harmony'
import { json } from './json'
import { granite3, phi } from './json-list'
import { python, unescapedPython } from './python'
import type { CallSyntax } from './syntax'
import { xml } from './xml'

/** A template has the first of these that can read the call that it writes. */
export const CALL_SYNTAXES: readonly CallSyntax[] = [harmony, phi, granite3, json, xml, gemma, python, unescapedPython]
