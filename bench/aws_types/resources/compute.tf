data "aws_ami" "linux" {
  most_recent = true
  owners      = ["amazon"]
  filter {
    name   = "name"
    values = ["amzn2-ami-hvm-*-x86_64-gp2"]
  }
}

resource "aws_instance" "image_looked_up" {
  ami                    = data.aws_ami.linux.id
  instance_type          = "t3.micro"
  subnet_id              = aws_subnet.app[0].id
  vpc_security_group_ids = [aws_security_group.app.id]
  tags                   = local.tags
}

resource "aws_instance" "image_by_id" {
  ami           = "ami-0123456789abcdef0"
  instance_type = "t3.micro"
  tags          = local.tags
  root_block_device {
    volume_size = 20
  }
}

resource "aws_launch_template" "app" {
  image_id      = "ami-0123456789abcdef1"
  instance_type = "t3.micro"
  tags          = local.tags
}

resource "aws_autoscaling_group" "app" {
  min_size            = 1
  max_size            = 2
  vpc_zone_identifier = aws_subnet.app[*].id
  launch_template {
    id      = aws_launch_template.app.id
    version = "$Latest"
  }
  tag {
    key                 = "Team"
    value               = "web"
    propagate_at_launch = true
  }
}

resource "aws_lambda_function" "app" {
  function_name = "app"
  role          = aws_iam_role.app.arn
  runtime       = "python3.9"
  handler       = "app.handle"
  filename      = "function.zip"
  tags          = local.tags
}

resource "aws_lambda_permission" "app" {
  function_name = aws_lambda_function.app.function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.app.arn
}

resource "aws_ecs_cluster" "app" {
  name = "app"
  tags = local.tags
}

resource "aws_ecs_task_definition" "app" {
  family                = "app"
  container_definitions = jsonencode([{ name = "app", image = "app:1", memory = 128, essential = true }])
  tags                  = local.tags
}

resource "aws_ecs_service" "app" {
  name            = "app"
  cluster         = aws_ecs_cluster.app.id
  task_definition = aws_ecs_task_definition.app.arn
  desired_count   = 1
  tags            = local.tags
}

resource "aws_eks_cluster" "app" {
  name     = "app"
  role_arn = aws_iam_role.app.arn
  tags     = local.tags
  vpc_config {
    subnet_ids = aws_subnet.app[*].id
  }
}
