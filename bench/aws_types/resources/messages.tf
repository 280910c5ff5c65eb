resource "aws_sqs_queue" "app" {
  name = "app"
  tags = local.tags
}

resource "aws_sns_topic" "app" {
  name = "app"
  tags = local.tags
}

resource "aws_sns_topic_subscription" "app" {
  topic_arn = aws_sns_topic.app.arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.app.arn
}

resource "aws_cloudwatch_log_group" "app" {
  name              = "/app"
  retention_in_days = 7
  tags              = local.tags
}

resource "aws_cloudwatch_metric_alarm" "app" {
  alarm_name          = "busy"
  namespace           = "AWS/EC2"
  metric_name         = "CPUUtilization"
  statistic           = "Average"
  comparison_operator = "GreaterThanThreshold"
  threshold           = 80
  period              = 60
  evaluation_periods  = 2
  tags                = local.tags
}

resource "aws_cloudwatch_event_rule" "app" {
  schedule_expression = "rate(1 hour)"
  tags                = local.tags
}

resource "aws_cloudwatch_event_target" "app" {
  rule = aws_cloudwatch_event_rule.app.name
  arn  = aws_sns_topic.app.arn
}
