import { CircleAlert } from 'lucide-react'
import { Component, type ReactNode } from 'react'
import { Button } from '../../components/Button'
import { Empty } from '../../components/Page'

/** Keeps a rendering error in one screen from blanking the window. React logs the error to the console. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  override state = { failed: false }

  static getDerivedStateFromError() {
    return { failed: true }
  }

  override render() {
    if (!this.state.failed) return this.props.children
    return (
      <Empty
        icon={CircleAlert}
        title="This screen could not be drawn"
        text="Your runs and your draft are not affected."
      >
        <Button onClick={() => this.setState({ failed: false })}>Try again</Button>
      </Empty>
    )
  }
}
