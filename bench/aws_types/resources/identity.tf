locals {
  read_logs = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["logs:GetLogEvents"], Resource = "*" }]
  })
}

resource "aws_iam_role" "app" {
  name = "app"
  tags = local.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_policy" "app" {
  name   = "app"
  policy = local.read_logs
  tags   = local.tags
}

resource "aws_iam_role_policy" "app" {
  role   = aws_iam_role.app.id
  policy = local.read_logs
}

resource "aws_iam_role_policy_attachment" "own" {
  role       = aws_iam_role.app.name
  policy_arn = aws_iam_policy.app.arn
}

resource "aws_iam_role_policy_attachment" "managed" {
  role       = aws_iam_role.app.name
  policy_arn = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"
}

resource "aws_iam_instance_profile" "app" {
  role = aws_iam_role.app.name
  tags = local.tags
}

resource "aws_iam_user" "app" {
  name = "app"
  tags = local.tags
}

resource "aws_kms_key" "app" {
  enable_key_rotation = true
  tags                = local.tags
}

resource "aws_kms_alias" "app" {
  name          = "alias/app"
  target_key_id = aws_kms_key.app.key_id
}

resource "aws_ssm_parameter" "app" {
  name  = "/app/colour"
  type  = "String"
  value = "green"
  tags  = local.tags
}

resource "aws_secretsmanager_secret" "app" {
  name = "app"
  tags = local.tags
}

resource "aws_secretsmanager_secret_version" "app" {
  secret_id     = aws_secretsmanager_secret.app.id
  secret_string = "made-up"
}
