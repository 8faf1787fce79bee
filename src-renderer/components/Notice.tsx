import { type Failure, toFailure } from '@contract/errors'
import { screenFailure, screenText } from '@contract/screen-text'
import { CircleAlert, CircleCheck, Info, TriangleAlert } from 'lucide-react'
import type { ReactNode } from 'react'
import { Button } from './Button'

const icons = { info: Info, success: CircleCheck, warning: TriangleAlert, error: CircleAlert }

const withCode = (text: string) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))

/** Shows text from the services in the app's own words. What is still in backticks after that is set as code. */
export function Prose({ text }: { text: string }) {
  return withCode(screenText(text))
}

interface NoticeProps {
  tone: keyof typeof icons
  title: string
  detail?: string
  /** Action buttons, shown beside the text. */
  children?: ReactNode
}

function Box({ tone, title, detail, children }: NoticeProps) {
  const Icon = icons[tone]
  return (
    <div className={`notice ${tone}`} role={tone === 'error' ? 'alert' : 'status'}>
      <Icon />
      <div className="grow">
        <p className={detail ? 'strong' : undefined}>{withCode(title)}</p>
        {detail && <p className="muted">{withCode(detail)}</p>}
      </div>
      {children && <div className="row wrap">{children}</div>}
    </div>
  )
}

export function Notice({ title, detail, ...rest }: NoticeProps) {
  return <Box {...rest} title={screenText(title)} detail={detail && screenText(detail)} />
}

interface FailureNoticeProps {
  failure: Failure | Error
  onRetry?: () => unknown
  children?: ReactNode
}

/** Shows a failure's message and its hint about what to do next. */
export function FailureNotice({ failure, onRetry, children }: FailureNoticeProps) {
  const { message, hint } = screenFailure(failure instanceof Error ? toFailure(failure) : failure)
  const actions = (onRetry || children) && (
    <>
      {onRetry && <Button onClick={() => void onRetry()}>Try again</Button>}
      {children}
    </>
  )
  return (
    <Box tone="error" title={message} detail={hint}>
      {actions}
    </Box>
  )
}
